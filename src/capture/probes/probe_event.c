#include "capture/probes/probe_event.h"

#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/prefix.h"
#include "base/quantity.h"
#include "capture/perf/event_kind.h"
#include "capture/probes/syscalls.h"

#define MAX_SYSCALL_NUMBER 4095

struct form {
	const char *prefix;
	enum probe_kind kind;
};

static const struct form forms[] = {
	{ "syscall:", PROBE_SYSCALL },
	{ "syscalls:sys_enter_", PROBE_SYSCALL },
	{ "kprobe:", PROBE_KPROBE },
	{ "uprobe:", PROBE_UPROBE },
};

static struct probe_event split(const char *name)
{
	const char *colon = name ? strchr(name, ':') : NULL;

	if (!colon)
		return (struct probe_event){ .kind = PROBE_NONE };
	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		if (starts_with(name, forms[i].prefix))
			return (struct probe_event){ .kind = forms[i].kind,
						     .target = name + strlen(forms[i].prefix) };
	}

	/* Such as cycles:u. */
	AUTO(free) char *head = xasprintf("%.*s", (int)(colon - name), name);
	if (event_kind_find(head, &(struct event_kind){ 0 }))
		return (struct probe_event){ .kind = PROBE_NONE };
	return (struct probe_event){ .kind = PROBE_TRACEPOINT, .target = colon + 1 };
}

enum probe_kind probe_event_kind(const char *name)
{
	return split(name).kind;
}

const char *probe_event_in(const struct capture_options *options)
{
	if (options->mode == MODE_HEAP)
		return "heap";
	return options->event_count && probe_event_kind(options->events[0]) ? options->events[0]
									    : NULL;
}

static int parse_syscall(struct probe_event *event, struct error *err)
{
	struct nearest nearest = { .wanted = event->target };
	int known = syscalls_number(event->target);
	uint64_t number = (uint64_t)known;

	if (known >= 0 ||
	    quantity_parse_number(event->target, 0, MAX_SYSCALL_NUMBER, &number, NULL) == 0) {
		event->syscall_number = (uint32_t)number;
		return 0;
	}
	syscalls_list(&nearest);
	error_usage(err, -ENOENT, "unknown system call '%s'", event->target);
	return nearest.count ? nearest_advise(&nearest, err, -ENOENT)
			     : error_advise(err, -ENOENT, "give a new one by its number");
}

static int parse_uprobe(const char *name, struct probe_event *event, struct error *err)
{
	const char *colon = strchr(event->target, ':');

	if (!colon || colon == event->target || !colon[1])
		return error_usage(err, -EINVAL,
				   "'%s' needs a file and a function, as in uprobe:libc:malloc",
				   name);
	event->file = event->target;
	event->file_len = (size_t)(colon - event->target);
	event->target = colon + 1;
	return 0;
}

/* It may fire while a ring's lock is held, which the sample would then wait for. */
static bool is_within_spinlock(const struct probe_event *event)
{
	if (event->kind == PROBE_KPROBE)
		return strstr(event->target, "spin_") && strstr(event->target, "lock");
	return starts_with(event->target, "contention_") || starts_with(event->target, "lock_");
}

int probe_event_parse(const char *name, struct probe_event *out, struct error *err)
{
	*out = split(name);
	if (out->kind == PROBE_NONE)
		return 0;
	if (out->kind == PROBE_UPROBE)
		return parse_uprobe(name, out, err);
	if (!out->target[0])
		return error_usage(err, -EINVAL, "'%s' needs a name at its end", name);
	if (out->kind == PROBE_SYSCALL)
		return parse_syscall(out, err);
	if (starts_with(name, "syscalls:"))
		return error_usage(err, -EINVAL,
				   "'%s': a system call is counted at its start; use syscall:NAME",
				   name);
	if (starts_with(name, "kretprobe:") || starts_with(name, "uretprobe:"))
		return error_usage(err, -EINVAL, "'%s': there are no return probes; use %cprobe:%s",
				   name, name[0], out->target);
	if (strpbrk(out->target, "*?"))
		return error_usage(err, -EINVAL, "'%s': there are no wildcards; name one event",
				   name);
	/* Any unknown prefix has been taken for a tracepoint's subsystem. */
	if (out->kind == PROBE_TRACEPOINT && strchr(out->target, ':'))
		return error_usage(
			err, -EINVAL,
			"'%s' is none of syscall:NAME, SUBSYSTEM:TRACEPOINT, kprobe:FUNCTION and uprobe:FILE:FUNCTION",
			name);
	if (is_within_spinlock(out))
		return error_usage(
			err, -EINVAL,
			"'%s' fires within spinlocks, where taking a stack can deadlock the host; --mode off-cpu shows waits for locks",
			name);
	return 0;
}

int probe_event_of(const struct capture_options *options, struct probe_event *out,
		   struct error *err)
{
	if (options->mode != MODE_HEAP)
		return probe_event_parse(probe_event_in(options), out, err);
	*out = (struct probe_event){ .kind = PROBE_HEAP, .target = "the allocators" };
	return 0;
}
