#include <unistd.h>

void c_outer(void);
void c_sleep(void);
void c_spin(void);
void calledBack(void);

__attribute__((noinline)) void c_spin(void)
{
	for (int i = 0; i < 1000000; i++)
		__asm__ volatile("");
}

#ifdef THREAD_LOCAL_WORDS
/* More than a sample's copy of the stack can hold. Go's own variable lies beyond them. */
static __thread volatile long thread_locals[THREAD_LOCAL_WORDS] = { 1 };
static __thread volatile long more_thread_locals[THREAD_LOCAL_WORDS];
#endif

void c_outer(void)
{
#ifdef THREAD_LOCAL_WORDS
	more_thread_locals[0] += thread_locals[0];
#endif
#ifdef __x86_64__
	/* As C is free to, use the frame pointer for something else. */
	__asm__ volatile("xor %%ebp, %%ebp" : : : "rbp");
#endif
	c_spin();
	calledBack();
	c_spin();
}

void c_sleep(void)
{
	for (;;)
		pause();
}
