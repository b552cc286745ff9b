#include "container/search.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "proc/in_root.h"

#define MAX_FILE_BYTES (2 * MIB)
#define MAX_FOLDER_ENTRIES 16384

struct search {
	int root_fd;
	const char *id;
	struct container_names *out;
};

/* Each has a folder for each of containerd's namespaces, with the bundles in it. */
static const char *const containerd_states[] = {
	"/run/containerd",
	"/run/k3s/containerd",
	"/run/k0s/containerd",
	"/var/snap/microk8s/common/run/containerd",
};

static const char *const docker_roots[] = {
	"/var/lib/docker",
	"/var/snap/docker/common/var-lib-docker",
};

/* Podman's and CRI-O's. Each has a folder DRIVER-containers. */
static const char *const storage_roots[] = {
	"/run/containers/storage",
	"/var/lib/containers/storage",
};

/* The contents, to be freed, or NULL. */
static char *read_file(int root_fd, const char *path, size_t *len)
{
	AUTO(close) int path_fd = in_root_find(root_fd, path);
	AUTO(close) int fd = path_fd < 0 ? path_fd : in_root_reopen(path_fd);
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0 || (size_t)st.st_size > MAX_FILE_BYTES)
		return NULL;

	char *text = xmalloc((size_t)st.st_size + 1);
	ssize_t got = read(fd, text, (size_t)st.st_size);

	*len = got < 0 ? 0 : (size_t)got;
	return text;
}

/* Takes path. */
static bool try_file(const struct search *search, container_parser *parser, char *path)
{
	size_t len;
	AUTO(free) char *text = read_file(search->root_fd, path, &len);

	free(path);
	return text && parser(text, len, search->id, search->out);
}

static bool try_entries(const struct search *search, const char *folder,
			bool (*try)(const struct search *, const char *folder, const char *entry))
{
	AUTO(closedir) DIR *listing = in_root_list(search->root_fd, folder);
	const struct dirent *entry;

	for (int i = 0; listing && i < MAX_FOLDER_ENTRIES && (entry = readdir(listing)); i++) {
		if (entry->d_name[0] != '.' && try(search, folder, entry->d_name))
			return true;
	}
	return false;
}

static bool try_containerd_namespace(const struct search *search, const char *folder,
				     const char *entry)
{
	return try_file(search, container_names_from_containerd,
			xasprintf("%s/%s/%s/config.json", folder, entry, search->id));
}

static bool try_containerd(const struct search *search)
{
	for (size_t i = 0; i < ARRAY_SIZE(containerd_states); i++) {
		AUTO(free) char *tasks = NULL;

		tasks = xasprintf("%s/io.containerd.runtime.v2.task", containerd_states[i]);
		if (try_entries(search, tasks, try_containerd_namespace))
			return true;
	}
	return false;
}

static bool try_docker_root(const struct search *search, const char *root)
{
	return try_file(search, container_names_from_docker,
			xasprintf("%s/containers/%s/config.v2.json", root, search->id));
}

static bool try_docker(const struct search *search)
{
	for (size_t i = 0; i < ARRAY_SIZE(docker_roots); i++) {
		if (try_docker_root(search, docker_roots[i]))
			return true;
	}

	size_t len;
	AUTO(free) char *settings = read_file(search->root_fd, "/etc/docker/daemon.json", &len);
	AUTO(free) char *root = settings ? container_names_docker_root(settings, len) : NULL;

	return root && try_docker_root(search, root);
}

static bool try_storage_driver(const struct search *search, const char *folder, const char *entry)
{
	const char *dash = strrchr(entry, '-');

	if (!dash || strcmp(dash, "-containers") != 0)
		return false;
	return try_file(search, container_names_from_crio,
			xasprintf("%s/%s/%s/userdata/config.json", folder, entry, search->id)) ||
	       try_file(search, container_names_from_storage,
			xasprintf("%s/%s/containers.json", folder, entry)) ||
	       try_file(search, container_names_from_storage,
			xasprintf("%s/%s/volatile-containers.json", folder, entry));
}

static bool try_storage(const struct search *search)
{
	for (size_t i = 0; i < ARRAY_SIZE(storage_roots); i++) {
		if (try_entries(search, storage_roots[i], try_storage_driver))
			return true;
	}
	return false;
}

static bool try_log_link(const struct search *search, const char *folder, const char *entry)
{
	return container_names_from_log_link(entry, strlen(entry), search->id, search->out);
}

bool container_search(int root_fd, const char *id, struct container_names *out)
{
	const struct search search = { root_fd, id, out };

	/*
	 * The kubelet's links say the least, but are there for any runtime and outlast a container.
	 */
	return try_containerd(&search) || try_docker(&search) || try_storage(&search) ||
	       try_entries(&search, "/var/log/containers", try_log_link);
}
