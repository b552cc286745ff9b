/* What a breakpoint in an allocator stands for. Both sides compile this. */
#pragma once

/* In the order in which they are placed: no call is seen to begin before its end can be seen. */
enum heap_site {
	HEAP_SITE_RETURN, /* an instruction that returns */
	HEAP_SITE_HAND_OFF, /* a tail call through a table, as from calloc to memset */

	/* The rest are at a function's start, and say what its arguments are. */
	HEAP_SITE_FREE, /* (block) */
	HEAP_SITE_REALLOC, /* (block, size) */
	HEAP_SITE_MALLOC, /* (size) */
	HEAP_SITE_CALLOC, /* (count, size) */
	HEAP_SITE_MEMALIGN, /* (alignment, size) */
	HEAP_SITE_POSIX_MEMALIGN, /* (&block, alignment, size) */
	HEAP_SITE_MUNMAP,
	HEAP_SITE_MPROTECT,
	HEAP_SITE_MREMAP,
	HEAP_SITE_MMAP,
	HEAP_SITE_COUNT
};
