/* Runs huge_text.c as a library. */
int run(int argc, char **argv);

int main(int argc, char **argv)
{
	return run(argc, argv);
}
