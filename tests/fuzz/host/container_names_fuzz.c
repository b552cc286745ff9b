/* Each of the files in which runtimes name their containers. */
#include "container/names.h"

#include "../fuzz.h"
#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/macros.h"
#include "base/utf8.h"

static void check_printable(const char *field, size_t size)
{
	FUZZ_CHECK(strnlen(field, size) < size);

	AUTO(free) char *copy = xstrdup(field);
	utf8_make_printable(copy, strlen(copy));
	FUZZ_CHECK(strcmp(copy, field) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static container_parser *const parsers[] = {
		container_names_from_containerd, container_names_from_crio,
		container_names_from_docker,	 container_names_from_storage,
		container_names_from_log_link,
	};

	for (size_t i = 0; i < ARRAY_SIZE(parsers); i++) {
		struct container_names names = { 0 };
		bool found = parsers[i]((const char *)data, size, "abc", &names);

		FUZZ_CHECK(found == (names.name[0] != '\0'));
		check_printable(names.name, sizeof(names.name));
		check_printable(names.image, sizeof(names.image));
		check_printable(names.pod, sizeof(names.pod));
		check_printable(names.pod_namespace, sizeof(names.pod_namespace));
	}
	free(container_names_docker_root((const char *)data, size));
	return 0;
}
