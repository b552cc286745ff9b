#include "container/names.h"

#include <jansson.h>
#include <limits.h>
#include <string.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/utf8.h"

/* What CRI-O and Docker call the container that holds a pod's namespaces. */
#define SANDBOX_NAME "POD"
#define KUBELET_PREFIX "k8s_"
#define LOG_SUFFIX ".log"
/* Fewer could be another container's. */
#define MIN_CUT_ID_DIGITS 12

DEFINE_AUTO(json_t *, json_decref)

/* The first source to give a name wins. */
static void fill(char *field, size_t size, const char *text)
{
	if (field[0] || !text)
		return;
	snprintf(field, size, "%s", text);
	utf8_make_printable(field, strlen(field));
}

#define FILL(field, text) fill(field, sizeof(field), text)

static json_t *parse(const char *text, size_t len)
{
	/* Resource limits go up to 2^64 - 1, which is too much for jansson's integers. */
	return json_loadb(text, len, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL);
}

static const char *text_at(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

static bool has_text(const json_t *object, const char *key, const char *wanted)
{
	const char *text = text_at(object, key);

	return text && strcmp(text, wanted) == 0;
}

static void take_kubelet_labels(struct container_names *names, const json_t *labels)
{
	FILL(names->pod_namespace, text_at(labels, "io.kubernetes.pod.namespace"));
	FILL(names->pod, text_at(labels, "io.kubernetes.pod.name"));
	FILL(names->pod_uid, text_at(labels, "io.kubernetes.pod.uid"));
	FILL(names->pod_container, text_at(labels, "io.kubernetes.container.name"));
}

static bool conclude(struct container_names *names, struct container_names *out)
{
	FILL(names->name, names->pod_container);
	if (!names->name[0])
		return false;
	*out = *names;
	return true;
}

bool container_names_from_containerd(const char *text, size_t len, const char *id,
				     struct container_names *out)
{
	AUTO(json_decref) json_t *spec = parse(text, len);
	const json_t *notes = json_object_get(spec, "annotations");
	struct container_names names = { 0 };

	/* It can be set to pass on a pod's annotations, but sets these over them. */
	FILL(names.pod_namespace, text_at(notes, "io.kubernetes.cri.sandbox-namespace"));
	FILL(names.pod, text_at(notes, "io.kubernetes.cri.sandbox-name"));
	FILL(names.pod_uid, text_at(notes, "io.kubernetes.cri.sandbox-uid"));
	FILL(names.pod_container, text_at(notes, "io.kubernetes.cri.container-name"));
	FILL(names.image, text_at(notes, "io.kubernetes.cri.image-name"));
	if (has_text(notes, "io.kubernetes.cri.container-type", "sandbox"))
		FILL(names.pod_container, SANDBOX_NAME);
	if (!names.pod[0])
		FILL(names.name, text_at(notes, "nerdctl/name"));
	return conclude(&names, out);
}

/* CRI-O copies in all of a pod's annotations. Then it sets its own, and the kubelet's labels. */
bool container_names_from_crio(const char *text, size_t len, const char *id,
			       struct container_names *out)
{
	AUTO(json_decref) json_t *spec = parse(text, len);
	const json_t *notes = json_object_get(spec, "annotations");
	struct container_names names = { 0 };

	take_kubelet_labels(&names, notes);
	FILL(names.image, text_at(notes, "io.kubernetes.cri-o.ImageName"));
	return conclude(&names, out);
}

bool container_names_from_docker(const char *text, size_t len, const char *id,
				 struct container_names *out)
{
	AUTO(json_decref) json_t *container = parse(text, len);
	const json_t *config = json_object_get(container, "Config");
	const char *name = text_at(container, "Name");
	struct container_names names = { 0 };

	if (name)
		FILL(names.name, name + (name[0] == '/'));
	FILL(names.image, text_at(config, "Image"));
	/* Any other container has the labels that its image chose. */
	if (strncmp(names.name, KUBELET_PREFIX, strlen(KUBELET_PREFIX)) == 0)
		take_kubelet_labels(&names, json_object_get(config, "Labels"));
	return conclude(&names, out);
}

bool container_names_from_storage(const char *text, size_t len, const char *id,
				  struct container_names *out)
{
	if (!memmem(text, len, id, strlen(id)))
		return false;

	AUTO(json_decref) json_t *list = parse(text, len);
	for (size_t i = 0; i < json_array_size(list); i++) {
		const json_t *entry = json_array_get(list, i);
		if (!has_text(entry, "id", id))
			continue;

		const char *nested = text_at(entry, "metadata");
		AUTO(json_decref) json_t *metadata = nested ? parse(nested, strlen(nested)) : NULL;
		struct container_names names = { 0 };

		/* CRI-O shares the list, which has only its internal names. */
		if (text_at(metadata, "pod-id"))
			return false;
		FILL(names.name,
		     json_string_value(json_array_get(json_object_get(entry, "names"), 0)));
		FILL(names.image, text_at(metadata, "image-name"));
		return conclude(&names, out);
	}
	return false;
}

/* The dash before the id, or NULL. The kubelet cuts the id short if the name would be too long. */
static const char *find_id_in_log_link(const char *text, size_t len, const char *id)
{
	const char *dash = memrchr(text, '-', len);
	size_t tail_len = dash ? len - (size_t)(dash + 1 - text) : 0;

	if (tail_len <= strlen(LOG_SUFFIX))
		return NULL;

	size_t digits = tail_len - strlen(LOG_SUFFIX);
	bool is_cut = len == NAME_MAX && digits >= MIN_CUT_ID_DIGITS && digits < strlen(id);

	if ((digits != strlen(id) && !is_cut) || memcmp(dash + 1, id, digits) != 0)
		return NULL;
	return memcmp(dash + 1 + digits, LOG_SUFFIX, strlen(LOG_SUFFIX)) == 0 ? dash : NULL;
}

bool container_names_from_log_link(const char *text, size_t len, const char *id,
				   struct container_names *out)
{
	const char *dash = find_id_in_log_link(text, len, id);

	if (!dash)
		return false;

	AUTO(free) char *copy = xstrndup(text, (size_t)(dash - text));
	char *rest = copy;
	struct container_names names = { 0 };

	FILL(names.pod, strsep(&rest, "_"));
	FILL(names.pod_namespace, strsep(&rest, "_"));
	FILL(names.pod_container, rest);
	return conclude(&names, out);
}

char *container_names_docker_root(const char *text, size_t len)
{
	AUTO(json_decref) json_t *settings = parse(text, len);
	const char *root = text_at(settings, "data-root");

	return root ? xstrdup(root) : NULL;
}
