/*
 * huge_text WAY before|after [altered|altered-later]: moves the code of its work to other memory at
 * the same address, as servers do to get huge pages, before or after it is told to start.
 * A library that is built from this has run(), which does the same.
 *
 *   mremap    anonymous memory is filled elsewhere and then moved, which the kernel does not report
 *   in-place  anonymous memory is mapped over the code, filled, and made read-only
 *   writable  the same, but it stays writable
 *   memfd     a file in memory is mapped over the code
 *   hugetlb   as in-place, on reserved huge pages
 *   PATH      as memfd, with a new file there
 *
 * If it is altered, other instructions run in the place of inner().
 */
#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>

#include "../workload.h"

#define HUGE_BYTES (2UL << 20)
#define MOVED __attribute__((section("moved_text")))
#define RWX (PROT_READ | PROT_WRITE | PROT_EXEC)
#define RX (PROT_READ | PROT_EXEC)

#ifdef __x86_64__
/* mov %edi,%eax; dec %rax; jnz back; ret */
static const unsigned char other_code[] = { 0x89, 0xf8, 0x48, 0xff, 0xc8, 0x75, 0xfb, 0xc3 };
#else
/* subs w0, w0, #1; b.ne back; ret */
static const uint32_t other_code[] = { 0x71000400, 0x54ffffe1, 0xd65f03c0 };
#endif

int run(int argc, char **argv);

/* Each has a page to itself. */
MOVED __attribute__((aligned(4096))) FRAME void inner(int count)
{
	count_to(count);
}

MOVED __attribute__((aligned(4096))) FRAME void outer(void)
{
	FOR_CPU_MS(300)
		inner(500000);
}

/* The section starts and ends with a huge page. */
__asm__(".pushsection moved_text, \"ax\"\n"
	".subsection 1\n"
	".balign 0x200000\n"
	".popsection");

static void alter(char *place)
{
	memcpy(place, other_code, sizeof(other_code));
	__builtin___clear_cache(place, place + sizeof(other_code));
}

static bool map_over(char *text, const char *copy, int protection, int flags)
{
	if (mmap(text, HUGE_BYTES, RWX, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | flags, -1, 0) !=
	    text)
		return false;
	memcpy(text, copy, HUGE_BYTES);
	__builtin___clear_cache(text, text + HUGE_BYTES);
	return mprotect(text, HUGE_BYTES, protection) == 0;
}

static bool map_file_over(char *text, const char *copy, int fd)
{
	if (ftruncate(fd, HUGE_BYTES) < 0)
		return false;

	char *contents = mmap(NULL, HUGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	return contents != MAP_FAILED && memcpy(contents, copy, HUGE_BYTES) &&
	       mmap(text, HUGE_BYTES, RX, MAP_SHARED | MAP_FIXED, fd, 0) == text;
}

static bool move(const char *way, bool is_altered)
{
	char *text = (char *)inner - (uintptr_t)inner % HUGE_BYTES;
	char *room = mmap(NULL, 2 * HUGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			  -1, 0);
	char *copy = room + -(uintptr_t)room % HUGE_BYTES;

	memcpy(copy, text, HUGE_BYTES);
	if (is_altered)
		alter(copy + ((char *)inner - text));
	if (strcmp(way, "mremap") == 0)
		return mprotect(copy, HUGE_BYTES, RX) == 0 &&
		       mremap(copy, HUGE_BYTES, HUGE_BYTES, MREMAP_MAYMOVE | MREMAP_FIXED, text) ==
			       text;
	if (strcmp(way, "memfd") == 0)
		return map_file_over(text, copy, memfd_create("text", 0));
	if (way[0] == '/')
		return map_file_over(text, copy, open(way, O_RDWR | O_CREAT, 0700));
	return map_over(text, copy, strcmp(way, "writable") == 0 ? RWX : RX,
			strcmp(way, "hugetlb") == 0 ? MAP_HUGETLB : 0);
}

int run(int argc, char **argv)
{
	const char *change = argc > 3 ? argv[3] : "";
	bool is_early = argc > 2 && strcmp(argv[2], "before") == 0;

	if (!is_early)
		wait_for_start();
	if (argc < 3 || !move(argv[1], strcmp(change, "altered") == 0))
		return 1;
	if (is_early)
		wait_for_start();
	if (strcmp(change, "altered-later") == 0)
		alter((char *)inner);
	outer();
	return 0;
}

int main(int argc, char **argv)
{
	return run(argc, argv);
}
