/* The JVMs among the sampled processes. It belongs to the unwinding thread. */
#pragma once

#include "event/event.h"
#include "process/process.h"
#include "runtime/hotspot/vm.h"

struct hotspot_jvms;

struct hotspot_jvms *hotspot_jvms_new(void);
void hotspot_jvms_free(struct hotspot_jvms *jvms);

bool hotspot_is_libjvm(const char *path);

struct hotspot_finding {
	bool is_jvm; /* that can be read, now or once it has started */
	struct hotspot_vm *vm; /* or NULL */
};

/* For a process that was sampled at that time. Warns, once, of a JVM that cannot be read. */
struct hotspot_finding hotspot_jvms_find(struct hotspot_jvms *jvms, struct process *process,
					 uint64_t time_ns);

/* Before a batch is walked: confirms at once the code that its samples seem to be in. */
void hotspot_jvms_foresee(struct hotspot_jvms *jvms, const struct event_list *batch);

/* NULL unless the process is a JVM that has been read. Good until it is retired. */
const char *hotspot_jvms_version(const struct hotspot_jvms *jvms, pid_t pid);

void hotspot_jvms_retire(struct hotspot_jvms *jvms, pid_t pid);

/* Frees about that many bytes of what can be read again. Returns whether it had any. */
bool hotspot_jvms_evict(struct hotspot_jvms *jvms, size_t bytes);

void hotspot_jvms_expire(struct hotspot_jvms *jvms);
