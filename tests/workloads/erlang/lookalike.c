/* lookalike [MS]: main > pretend, in a file that has BEAM's size, banner and exports. */
#include "../workload.h"

#ifdef __aarch64__
char banner[] = "Erlang/OTP 27%s [erts-15.0] [jit%s]";
#else
char banner[] = "Erlang/OTP 27%s [erts-15.0] [jit:ns%s]";
#endif
int the_active_code_index, enif_get_atom_length;
long r[12], erts_atom_table[20];

__asm__(".pushsection .text; .skip 1 << 20; .popsection");

#ifdef FALSE_STARTS
/* Long runs without a NUL, before the banner. */
__asm__(".pushsection .data; .rept 16; .rept 23000; .ascii \"Erlang/OTP \"; .endr; .skip 9144;"
	".endr; .popsection");
#endif

FRAME void pretend(long ms)
{
	burn_ms(ms);
}

int main(int argc, char **argv)
{
	wait_for_start();
	pretend(number_argument(argc, argv, 1, 200));
	return 0;
}
