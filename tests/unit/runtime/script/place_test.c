#include "runtime/script/place.h"

#include <link.h>
#include <sys/stat.h>

#include "base/io/small_file.h"
#include "binary/fixture.h"

static struct script_place place_of(const char *path,
				    struct script_place (*find)(const struct elf_image *elf))
{
	AUTO(foreign_file_release) struct foreign_file *file = fixture_file(path);
	struct elf_image elf;

	assert_int_equal(elf_image_init(&elf, file), 0);

	struct script_place place = find(&elf);
	elf_image_done(&elf);
	return place;
}

/* By its number in proc(5). */
static __u64 own_stat_field(int number)
{
	char text[2048];

	small_file_read("/proc/self/stat", text, sizeof(text));

	const char *field = strrchr(text, ')');
	for (int i = 2; i < number; i++)
		field = strchr(field, ' ') + 1;
	return strtoull(field, NULL, 10);
}

static void a_program_has_the_shape_that_the_kernel_gives_it(void **state)
{
	const struct program_extent loaded = { own_stat_field(26), own_stat_field(27),
					       own_stat_field(45), own_stat_field(46) };
	struct script_place place = place_of("/proc/self/exe", script_place_of_interpreter);
	struct stat own;

	assert_int_equal(stat("/proc/self/exe", &own), 0);
	assert_false(place.is_library);
	assert_int_equal(place.shape, program_shape(own.st_size, &loaded));
	assert_int_equal(_r_debug.r_map->l_addr + place.code_vaddr, loaded.start_code);
}

static void a_host_leads_to_its_list_of_libraries(void **state)
{
	const Elf64_Dyn *debug = _DYNAMIC;

	while (debug->d_tag != DT_DEBUG)
		debug++;
	assert_int_equal(_r_debug.r_map->l_addr +
				 place_of("/proc/self/exe", script_place_of_host).debug_vaddr,
			 (uintptr_t)&debug->d_un);
}

static void a_file_without_a_dynamic_section_is_no_host(void **state)
{
	scratch_write("a.c", "void _start(void) {}");
	run_command("cc -static -nostdlib a.c -o a && cc -shared -nostdlib a.c -o a.so");
	assert_int_equal(place_of("a", script_place_of_host).shape, 0);
	assert_true(place_of("a.so", script_place_of_interpreter).is_library);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_program_has_the_shape_that_the_kernel_gives_it),
		cmocka_unit_test(a_host_leads_to_its_list_of_libraries),
		SCRATCH_TEST(a_file_without_a_dynamic_section_is_no_host),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
