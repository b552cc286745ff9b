#include "outcome.h"

#include <errno.h>
#include <inttypes.h>

#include "format/format.h"

#define STEP_PREFIX "step_"

static ssize_t count_bytes(void *outcome, const char *bytes, size_t size)
{
	((struct outcome *)outcome)->bytes_written += size;
	return (ssize_t)size;
}

void outcome_write(struct outcome *outcome, const struct profile *profile, const char *format_name)
{
	AUTO(fclose)
	FILE *out = fopencookie(outcome, "w", (cookie_io_functions_t){ .write = count_bytes });
	const struct format *format;
	struct error err;

	if (out && format_by_name(format_name, &format, &err) == 0)
		format->write(profile, out);
}

static void count_stack(struct tally *tally, const struct profile *profile, struct stack stack)
{
	uint64_t checksum = 0;
	bool in_kernel = false;

	for (size_t i = 0; i < stack.depth; i++) {
		struct frame frame = profile_frame(profile, frame_path_at(stack.frames, i));

		in_kernel |= frame.kind == FRAME_KERNEL;
		if (strncmp(frame.name, STEP_PREFIX, strlen(STEP_PREFIX)) == 0)
			checksum = tally_add_step(
				checksum, strtoul(frame.name + strlen(STEP_PREFIX), NULL, 8));
	}
	tally->samples += stack.count;
	tally->with_kernel_frames += in_kernel * stack.count;
	tally->checksum += checksum * stack.count;
}

void outcome_count(struct outcome *outcome, const struct profile *profile)
{
	for (uint32_t id = 0; id < profile_stack_count(profile); id++)
		count_stack(&outcome->tally, profile, profile_stack(profile, id));
	outcome->stacks += profile_stack_count(profile);
}

int outcome_check(const struct outcome *outcome, const struct account *account, struct tally made,
		  struct error *err)
{
	const struct {
		const char *what;
		uint64_t got, want;
	} figures[] = {
		{ "samples lost", account->lost[LOSS_BACKLOG], 0 },
		{ "samples written", account->written, made.samples },
		{ "stacks cut for memory", account->truncated[TRUNCATION_MEMORY_LIMIT], 0 },
		{ "complete stacks", account->complete, made.samples },
		{ "guessed stacks", account->guessed, 0 },
		{ "named stacks", account->named, made.samples },
		{ "samples in the profiles", outcome->tally.samples, made.samples },
		{ "kernel stacks", outcome->tally.with_kernel_frames, made.with_kernel_frames },
		{ "checksum of the frames", outcome->tally.checksum, made.checksum },
	};

	for (size_t i = 0; i < ARRAY_SIZE(figures); i++) {
		if (figures[i].got != figures[i].want)
			return error_set(err, -EBADMSG, "%s: %" PRIu64 ", and not %" PRIu64,
					 figures[i].what, figures[i].got, figures[i].want);
	}
	if (outcome->bytes_written < outcome->stacks)
		return error_set(err, -EBADMSG, "only %" PRIu64 " bytes for %" PRIu64 " stacks",
				 outcome->bytes_written, outcome->stacks);
	return 0;
}
