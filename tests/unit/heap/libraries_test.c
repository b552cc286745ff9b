/* The sites of real libraries, against objdump. */
#include "listing.h"

#define KIND(name) (1U << HEAP_SITE_##name)
#define HEAP_KINDS (KIND(FREE) | KIND(REALLOC) | KIND(MALLOC) | KIND(CALLOC) | KIND(POSIX_MEMALIGN))
#define LIBC_KINDS \
	(HEAP_KINDS | KIND(MEMALIGN) | KIND(MUNMAP) | KIND(MPROTECT) | KIND(MREMAP) | KIND(MMAP))

#define LINK(name) "ln -sf \"$(" name ")\" file"
#define STATIC(compiler)                                                                   \
	"echo 'int main(void) { return 0; }' | " compiler " -static -xc - -o file -Wl,-u," \
	"calloc,-u,realloc,-u,free,-u,memalign,-u,posix_memalign,-u,mprotect"

static const struct library {
	const char *tools, *making, *allocator;
	unsigned int kinds;
} libraries[] = {
	{ X86_TOOLS, LINK(X86_TOOLS "gcc -print-file-name=libc.so.6"), "glibc", LIBC_KINDS },
	{ ARM64_TOOLS, LINK(ARM64_TOOLS "gcc -print-file-name=libc.so.6"), "glibc", LIBC_KINDS },
	{ X86_TOOLS, STATIC(X86_TOOLS "gcc"), "glibc", LIBC_KINDS },
	{ ARM64_TOOLS, STATIC(ARM64_TOOLS "gcc"), "glibc", LIBC_KINDS },
	{ "", LINK("echo /lib/ld-musl-$(uname -m).so.1"), "musl", LIBC_KINDS },
	{ "", STATIC("musl-gcc"), "musl", LIBC_KINDS },
	{ "", LINK("gcc -print-file-name=libjemalloc.so"), "jemalloc", HEAP_KINDS },
	{ "", LINK("gcc -print-file-name=libtcmalloc_minimal.so.4"), "tcmalloc", HEAP_KINDS },
	{ "", LINK("gcc -print-file-name=libmimalloc.so"), "mimalloc", HEAP_KINDS },
};

/* Empty unless objdump, going through the whole file, finds an instruction to start there. */
static void read_mnemonic(uint64_t elf_vaddr, const char *listing, char mnemonic[16])
{
	char start[32];

	snprintf(start, sizeof(start), " %" PRIx64 ":\t", elf_vaddr);

	const char *line = strstr(listing, start);
	const char *text = line ? line + strlen(start) : "";
	snprintf(mnemonic, 16, "%.*s", (int)strcspn(text, " \t\n"), text);
}

static char *list_sites(const struct library *library, const struct allocator_sites *sites,
			struct binary *binary)
{
	FILE *patterns = fopen("patterns", "we");
	char *listing = xzalloc(64 * KIB);

	assert_non_null(patterns);
	vector_for_each(site, &sites->list)
		fprintf(patterns, " %" PRIx64 ":\t\n", site_vaddr(binary, site));
	fclose(patterns);

	AUTO(pclose)
	FILE *output = command_output("%sobjdump -d --no-show-raw-insn file | grep -Ff patterns",
				      library->tools);
	assert_true(fread(listing, 1, 64 * KIB - 1, output) > 0);
	return listing;
}

static bool fits(enum heap_site kind, const char *mnemonic)
{
	if (kind == HEAP_SITE_RETURN)
		return strcmp(mnemonic, "ret") == 0;
	if (kind == HEAP_SITE_HAND_OFF)
		return strcmp(mnemonic, "jmp") == 0 || strcmp(mnemonic, "b") == 0;
	return *mnemonic != '\0';
}

static void check(const struct library *library)
{
	run_command("rm -f file && %s", library->making);

	struct allocator_sites sites = sites_of("file");
	AUTO(binary_free) struct binary *binary = fixture_open("file");
	AUTO(free) char *listing = list_sites(library, &sites, binary);
	unsigned int kinds = 0;

	assert_string_equal(sites.allocator ?: "", library->allocator);
	assert_in_range(sites.list.count, 10, 120);
	vector_for_each(site, &sites.list) {
		char mnemonic[16];

		read_mnemonic(site_vaddr(binary, site), listing, mnemonic);
		if (!fits(site->kind, mnemonic))
			fail_msg("%s: kind %d at %#" PRIx64 " is '%s'", library->making, site->kind,
				 site->file_offset, mnemonic);
		kinds |= 1U << site->kind;
	}
	assert_int_equal(kinds & library->kinds, library->kinds);
	allocator_sites_done(&sites);
}

static void sites_are_on_the_right_instructions(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(libraries); i++)
		check(&libraries[i]);
}

static bool has_return_at(const struct allocator_sites *sites, struct binary *binary,
			  uint64_t elf_vaddr)
{
	vector_for_each(site, &sites->list)
		if (site_vaddr(binary, site) == elf_vaddr)
			return site->kind == HEAP_SITE_RETURN;
	return false;
}

/* No tracer runs this code. */
static void no_return_of_arm64_is_missing(void **state)
{
	run_command("%s", STATIC(ARM64_TOOLS "gcc"));

	struct allocator_sites sites = sites_of("file");
	AUTO(binary_free) struct binary *binary = fixture_open("file");
	AUTO(pclose)
	FILE *output = command_output(
		ARM64_TOOLS
		"objdump -d --no-show-raw-insn file | awk '"
		"/>:$/ { ours = /<_*(libc_)?(malloc|calloc|realloc|mid_memalign|mmap64)[.>]/ } "
		"ours && $2 == \"ret\"'");
	size_t count = 0;

	for (char line[256]; fgets(line, sizeof(line), output); count++)
		assert_true(has_return_at(&sites, binary, strtoull(line, NULL, 16)));
	assert_true(count >= 5);
	allocator_sites_done(&sites);
}

static void the_operators_of_libstdcxx_have_none(void **state)
{
	run_command("%s", LINK("gcc -print-file-name=libstdc++.so.6"));

	struct allocator_sites sites = sites_of("file");
	assert_int_equal(sites.list.count, 0);
	assert_null(sites.allocator);
	allocator_sites_done(&sites);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCRATCH_TEST(sites_are_on_the_right_instructions),
		SCRATCH_TEST(no_return_of_arm64_is_missing),
		SCRATCH_TEST(the_operators_of_libstdcxx_have_none),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
