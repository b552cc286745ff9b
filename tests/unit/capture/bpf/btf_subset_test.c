#include "capture/bpf/btf_subset.h"

#include "base/alloc.h"
#include "capture/bpf/kernel_btf.h"
#include "unit.h"

static struct btf *wanting(const char *name)
{
	struct btf *wanted = btf__new_empty();

	btf__add_struct(wanted, name, 0);
	return wanted;
}

static struct cursor bytes_of(const struct btf *btf)
{
	uint32_t size;
	const void *bytes = btf__raw_data(btf, &size);

	return cursor_over(bytes, size);
}

static const struct btf_type *bare_type(const struct btf *btf, uint32_t id)
{
	return btf__type_by_id(btf, btf__resolve_type(btf, id));
}

// NOLINTNEXTLINE(misc-no-recursion)
static void assert_same_layout(const struct btf *a, uint32_t a_id, const struct btf *b,
			       uint32_t b_id)
{
	const struct btf_type *left = bare_type(a, a_id), *right = bare_type(b, b_id);

	assert_int_equal(btf__resolve_size(a, a_id), btf__resolve_size(b, b_id));
	assert_true(btf_kind_core_compat(left, right));
	if (btf_is_int(left))
		assert_int_equal(btf_int_encoding(left), btf_int_encoding(right));
	if (btf_is_array(left))
		assert_same_layout(a, btf_array(left)->type, b, btf_array(right)->type);
	if (!btf_is_composite(left))
		return;

	assert_int_equal(btf_vlen(left), btf_vlen(right));
	for (uint32_t i = 0; i < btf_vlen(left); i++) {
		assert_string_equal(btf__name_by_offset(a, btf_members(left)[i].name_off),
				    btf__name_by_offset(b, btf_members(right)[i].name_off));
		assert_int_equal(btf_member_bit_offset(left, i), btf_member_bit_offset(right, i));
		assert_int_equal(btf_member_bitfield_size(left, i),
				 btf_member_bitfield_size(right, i));
		assert_same_layout(a, btf_members(left)[i].type, b, btf_members(right)[i].type);
	}
}

static void assert_keeps(const struct btf *whole, const struct btf *subset, const char *name)
{
	assert_non_null(subset);

	int id = btf__find_by_name_kind(subset, name, BTF_KIND_STRUCT);
	assert_true(id > 0);
	assert_same_layout(whole, btf__find_by_name_kind(whole, name, BTF_KIND_STRUCT), subset, id);
}

static struct btf *small_kernel(void)
{
	struct btf *btf = btf__new_empty();
	int number = btf__add_int(btf, "int", 4, BTF_INT_SIGNED);
	int far = btf__add_struct(btf, "far", 0);
	int pointer = btf__add_ptr(btf, far);
	int state = btf__add_enum(btf, "state", 4);
	btf__add_enum_value(btf, "ASLEEP", 1);
	int either = btf__add_union(btf, NULL, 4);
	btf__add_field(btf, "state", state, 0, 0);
	int counts = btf__add_const(btf, btf__add_array(btf, number, number, 3));
	int named = btf__add_typedef(btf, "counts_t", counts);

	btf__add_struct(btf, "task", 32);
	btf__add_field(btf, "far", pointer, 0, 0);
	btf__add_field(btf, NULL, either, 64, 0);
	btf__add_field(btf, "counts", named, 96, 0);
	btf__add_field(btf, "flag", number, 195, 2);
	return btf;
}

static void keeps_what_is_embedded_and_not_what_is_pointed_at(void **state)
{
	AUTO(btf__free) struct btf *whole = small_kernel();
	AUTO(btf__free) struct btf *wanted = wanting("task___old");
	AUTO(btf__free) struct btf *subset = btf_subset_new(bytes_of(whole), wanted);

	assert_keeps(whole, subset, "task");
	assert_true(btf__find_by_name(subset, "far") < 0);
}

static void keeps_the_running_kernels_task(void **state)
{
	AUTO(btf__free) struct btf *whole = btf__parse(KERNEL_BTF_PATH, NULL);
	if (!whole)
		skip();

	AUTO(btf__free) struct btf *wanted = wanting("task_struct");
	AUTO(btf__free) struct btf *subset = btf_subset_new(bytes_of(whole), wanted);

	assert_keeps(whole, subset, "task_struct");
	assert_in_range(btf__type_cnt(subset), 50, btf__type_cnt(whole) / 20);
}

static void gives_up_on_a_cut_file_or_a_new_kind_of_type(void **state)
{
	AUTO(btf__free) struct btf *whole = small_kernel();
	AUTO(btf__free) struct btf *wanted = wanting("task");
	struct cursor all = bytes_of(whole);

	for (size_t len = 0; len < all.left; len++)
		assert_null(btf_subset_new(cursor_over(all.pos, len), wanted));

	AUTO(free) struct btf_header *changed = xmemdup(all.pos, all.left);
	((struct btf_type *)(changed + 1))->info |= 31 << 24;
	assert_null(btf_subset_new(cursor_over(changed, all.left), wanted));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(keeps_what_is_embedded_and_not_what_is_pointed_at),
		cmocka_unit_test(keeps_the_running_kernels_task),
		cmocka_unit_test(gives_up_on_a_cut_file_or_a_new_kind_of_type),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
