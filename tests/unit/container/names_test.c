#include "container/names.h"

#include <stdio.h>
#include <string.h>

#include "unit.h"

#define CRI "'io.kubernetes.cri."
#define KUBELET                                                                \
	"'io.kubernetes.pod.name':'web','io.kubernetes.pod.namespace':'shop'," \
	"'io.kubernetes.pod.uid':'u','io.kubernetes.container.name':'app'"

/* In the texts, ' stands for ". want is name|image|namespace|pod|uid|container, or NULL. */
static const struct {
	const char *title;
	container_parser *parser;
	const char *text, *want;
} cases[] = {
	{ "containerd", container_names_from_containerd,
	  "{'annotations':{" CRI "container-name':'app'," CRI "sandbox-name':'web'," CRI
	  "sandbox-namespace':'shop'," CRI "sandbox-uid':'u'," CRI "image-name':'i'}}",
	  "app|i|shop|web|u|app" },
	{ "a sandbox", container_names_from_containerd,
	  "{'annotations':{" CRI "container-type':'sandbox'," CRI "sandbox-name':'web'}}",
	  "POD|||web||POD" },
	{ "CRI-O, with a pod that poses as another", container_names_from_crio,
	  "{'annotations':{" CRI "sandbox-name':'bank'," CRI "sandbox-namespace':'vault'," CRI
	  "image-name':'x'," KUBELET "}}",
	  "app||shop|web|u|app" },
	{ "containerd, with a pod's annotations", container_names_from_containerd,
	  "{'annotations':{" KUBELET "}}", NULL },
	{ "Docker, with an image's labels", container_names_from_docker,
	  "{'Name':'/db','Config':{'Labels':{" KUBELET "}}}", "db|||||" },
	{ "CRI-O", container_names_from_crio,
	  "{'annotations':{" KUBELET ",'io.kubernetes.cri-o.ImageName':'i'}}",
	  "app|i|shop|web|u|app" },
	{ "nerdctl, with an unlimited resource", container_names_from_containerd,
	  "{'hard':18446744073709551615,'annotations':{'nerdctl/name':'db'}}", "db|||||" },
	{ "a bundle without names", container_names_from_containerd, "{'annotations':{}}", NULL },
	{ "half a file", container_names_from_containerd, "{'annotations':{'nerdctl/name':'db'",
	  NULL },
	{ "Docker", container_names_from_docker, "{'Name':'/db','Config':{'Image':'i'}}",
	  "db|i||||" },
	{ "Docker under a kubelet", container_names_from_docker,
	  "{'Name':'/k8s_app','Config':{'Labels':{" KUBELET "}}}", "k8s_app||shop|web|u|app" },
	{ "control characters", container_names_from_docker, "{'Name':'a\\nb'}", "a?b|||||" },
	{ "wrong types", container_names_from_docker, "{'Name':1,'Config':[]}", NULL },
	{ "Podman", container_names_from_storage,
	  "[{'id':'x','names':['no']},{'id':'abc','names':['db'],"
	  "'metadata':'{\\'image-name\\':\\'i\\'}'}]",
	  "db|i||||" },
	{ "the id as another's name", container_names_from_storage, "[{'id':'x','names':['abc']}]",
	  NULL },
	{ "CRI-O's entry in the storage", container_names_from_storage,
	  "[{'id':'abc','names':['k8s_app'],'metadata':'{\\'pod-id\\':\\'p\\'}'}]", NULL },
	{ "a log", container_names_from_log_link, "web-1_shop_my-app-abc.log",
	  "my-app||shop|web-1||my-app" },
	{ "another's log", container_names_from_log_link, "web_shop_app-abd.log", NULL },
	{ "too few parts", container_names_from_log_link, "web_app-abc.log", NULL },
};

static void parsers_find_the_names(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct container_names names = { 0 };
		char text[512], got[1024];

		snprintf(text, sizeof(text), "%s", cases[i].text);
		for (char *quote; (quote = strchr(text, '\''));)
			*quote = '"';
		bool found = cases[i].parser(text, strlen(text), "abc", &names);
		snprintf(got, sizeof(got), "%s|%s|%s|%s|%s|%s", names.name, names.image,
			 names.pod_namespace, names.pod, names.pod_uid, names.pod_container);
		if (found != !!cases[i].want || strcmp(got, found ? cases[i].want : "|||||") != 0)
			fail_msg("%s: %s", cases[i].title, got);
	}
}

static bool finds_cut_link(int pod_len, int digits, const char *id_in_link)
{
	struct container_names names;
	char text[512];

	snprintf(text, sizeof(text), "%0*d_shop_app-%.*s.log", pod_len, 0, digits, id_in_link);
	return container_names_from_log_link(text, strlen(text), "0123456789abcdef", &names) &&
	       strlen(names.pod) == (size_t)pod_len && strcmp(names.name, "app") == 0;
}

static void a_log_link_cut_to_255_bytes_is_found(void **state)
{
	assert_true(finds_cut_link(229, 12, "0123456789abcdef"));
	assert_false(finds_cut_link(229, 12, "0123456789aacdef"));
	assert_false(finds_cut_link(228, 12, "0123456789abcdef"));
	assert_false(finds_cut_link(230, 11, "0123456789abcdef"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(parsers_find_the_names),
		cmocka_unit_test(a_log_link_cut_to_255_bytes_is_found),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
