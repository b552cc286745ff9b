void c_work(void);
void calledBack(void);

/* Small, since a library that is loaded late must fit in what the C library has set aside. */
static __thread volatile long rounds[16];

__attribute__((noinline)) static void c_spin(void)
{
	for (int i = 0; i < 1000000; i++)
		__asm__ volatile("");
}

void c_work(void)
{
	rounds[0]++;
	c_spin();
	calledBack();
}
