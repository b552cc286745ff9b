#include "unwind/go/rule.h"

#include "binary/go/table.h"

static const struct {
	const char *name;
	enum go_role role;
} special_functions[] = {
	{ "runtime.goexit", GO_OUTERMOST },
	{ "runtime.mstart", GO_OUTERMOST },
	{ "runtime.rt0_go", GO_OUTERMOST },
	{ "runtime.asyncPreempt", GO_INJECTED },
	{ "runtime.sigpanic", GO_INJECTED },
	{ "crosscall2", GO_CALLED_FROM_C },
	{ "runtime.systemstack", GO_LEAVES_GOROUTINE },
	{ "runtime.asmcgocall", GO_LEAVES_GOROUTINE },
	{ "runtime.morestack", GO_GROWS_STACK },
	{ "runtime.mcall", GO_STARTS_STACK },
	{ "runtime.clone", GO_STARTS_STACK },
	{ "runtime.cgocallback", GO_CALLS_BACK },
};

static enum go_role role_of(const struct go_frame *frame)
{
	for (size_t i = 0; i < ARRAY_SIZE(special_functions); i++) {
		enum go_role role = special_functions[i].role;

		/*
		 * A wrapper between Go's two ABIs bears the name of what it wraps, and has a frame.
		 * On arm64 it is the kernel that writes sp for clone.
		 */
		if (strcmp(frame->name, special_functions[i].name) == 0 &&
		    (frame->writes_sp || role < GO_WRITES_SP ||
		     (role == GO_STARTS_STACK && !frame->sp_delta)))
			return role;
	}
	return frame->writes_sp ? GO_WRITES_SP : GO_PLAIN;
}

bool go_rule_find(struct code_site site, struct go_rule *rule)
{
	struct go_table *table = binary_go_table(site.binary);
	struct go_frame frame;

	if (!table || !go_table_frame_at(table, code_site_instruction(site), &frame))
		return false;
	*rule = (struct go_rule){ .sp_delta = frame.sp_delta, .role = role_of(&frame) };
	return true;
}
