/* A request to hostprof fdtransfer, through the parser and the allow-list. */
#include "../fuzz.h"
#include "fdtransfer/policy.h"

#define NEVER_SAMPLED                                                                              \
	(PERF_SAMPLE_RAW | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_REGS_INTR | PERF_SAMPLE_PHYS_ADDR | \
	 PERF_SAMPLE_BRANCH_STACK)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct request request;
	const struct perf_event_attr *attr = &request.attr;

	if (request_parse(data, size, &request) < 0 || request.type == REQUEST_KALLSYMS)
		return 0;
	FUZZ_CHECK(size >= 8 + PERF_ATTR_SIZE_VER0 && attr->size == sizeof(*attr));
	if (policy_objection(&request))
		return 0;
	FUZZ_CHECK(request.ns_tid >= 0);
	FUZZ_CHECK(attr->type == PERF_TYPE_SOFTWARE || attr->type == PERF_TYPE_HARDWARE ||
		   attr->type == PERF_TYPE_HW_CACHE);
	FUZZ_CHECK(!(attr->sample_type & NEVER_SAMPLED));
	FUZZ_CHECK(!attr->inherit && !attr->config1 && !attr->config2);
	return 0;
}
