/*
 * Calls each function of an allocator with many sizes, and after each tells its tracer what it got,
 * by a trap. For x86-64.
 */
#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

#define WEAK __attribute__((weak))
#define BLOCKS 12 /* more than glibc's cache of a thread holds */

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*) */
WEAK void *_Znwm(size_t size);
WEAK void *_ZnamRKSt9nothrow_t(size_t size, const void *tag);
WEAK void *_ZnwmSt11align_val_t(size_t size, size_t alignment);
WEAK void _ZdlPv(void *block);
WEAK void _ZdaPvm(void *block, size_t size);
WEAK void _ZdlPvSt11align_val_t(void *block, size_t alignment);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*) */
WEAK void *mallocx(size_t size, int flags);
WEAK void *rallocx(void *block, size_t size, int flags);
WEAK void sdallocx(void *block, size_t size, int flags);
WEAK void *mi_zalloc_aligned(size_t size, size_t alignment);
WEAK void *mi_calloc_aligned(size_t count, size_t size, size_t alignment);

static void *got(void *block, size_t size)
{
#ifdef __x86_64__
	__asm__ volatile("int3" : : "D"(block), "S"(size) : "memory");
#endif
	return block;
}

#define GIVE_BACK(function, block, ...)                    \
	do {                                               \
		void *given = (block);                     \
		volatile uintptr_t was = (uintptr_t)given; \
		function(given, ##__VA_ARGS__);            \
		got((void *)was, 0);                       \
	} while (0)

static void call_standard(size_t size)
{
	void *blocks[BLOCKS], *block = NULL;

	for (int i = 0; i < BLOCKS; i++)
		blocks[i] = got(i % 2 ? malloc(size) : calloc(size / 8, 8), size);
	for (int i = 0; i < BLOCKS; i++)
		GIVE_BACK(free, blocks[i]);
	block = got(realloc(block, size), size);
	block = got(realloc(block, 3 * size), 3 * size);
	GIVE_BACK(free, got(realloc(block, size / 2), size / 2));
	GIVE_BACK(free, got(memalign(8, size), size));
	GIVE_BACK(free, got(aligned_alloc(256, 32 * size), 32 * size));
	GIVE_BACK(free, got(valloc(size), size));
	if (posix_memalign(&block, 64, size) == 0)
		GIVE_BACK(free, got(block, size));
}

static void call_extensions(size_t size)
{
	if (_Znwm) {
		GIVE_BACK(_ZdlPv, got(_Znwm(size), size));
		GIVE_BACK(_ZdaPvm, got(_ZnamRKSt9nothrow_t(size, ""), size), size);
		GIVE_BACK(_ZdlPvSt11align_val_t, got(_ZnwmSt11align_val_t(8 * size, 64), 8 * size),
			  64);
	}
	if (mallocx) {
		void *block = got(mallocx(size, 0), size);

		GIVE_BACK(sdallocx, got(rallocx(block, 2 * size, 0), 2 * size), 2 * size, 0);
	}
	if (mi_zalloc_aligned) {
		GIVE_BACK(free, got(mi_zalloc_aligned(size, 128), size));
		GIVE_BACK(free, got(mi_calloc_aligned(3, size, 128), 3 * size));
	}
}

int main(void)
{
	volatile size_t too_much = SIZE_MAX / 4;

	for (size_t size = 8; size < 4000000; size *= 5) {
		call_standard(size);
		call_extensions(size);
	}
	got(malloc(too_much), too_much);
	got(calloc(too_much, 1), too_much);

	void *pages = got(mmap(NULL, 8192, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 8192);
	GIVE_BACK(munmap, got(mremap(pages, 8192, 65536, MREMAP_MAYMOVE), 65536), 65536);
	got(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, -1, 0), 4096);
	return 0;
}
