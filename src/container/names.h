/*
 * What a container is called, from the files that its runtime keeps. Those also hold its
 * environment, and so secrets: nothing but these names leaves the parsers, not even in an error.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Each is printable UTF-8, and empty if it is not known. The sizes fit Kubernetes's limits. */
struct container_names {
	char name[256]; /* the engine's, or else pod_container */
	char image[256];
	char pod_namespace[64], pod[256], pod_uid[64], pod_container[64];
};

/* Each returns false, and leaves *out alone, if the text does not name the container. */
typedef bool container_parser(const char *text, size_t len, const char *id,
			      struct container_names *out);

/*
 * An OCI bundle's config.json. A pod can give itself another runtime's annotations, so only the
 * place of the file tells whose they are.
 */
container_parser container_names_from_containerd, container_names_from_crio;
/* Docker's config.v2.json. */
container_parser container_names_from_docker;
/* The list of all containers in Podman's storage. */
container_parser container_names_from_storage;
/* The name of the kubelet's link to a log: POD_NAMESPACE_CONTAINER-ID.log. */
container_parser container_names_from_log_link;

/* The "data-root" of Docker's daemon.json, to be freed, or NULL. */
char *container_names_docker_root(const char *text, size_t len);
