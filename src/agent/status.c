#include "agent/status.h"

#include "base/clock.h"
#include "base/threads/thread.h"

/* A batch is due every second, even on an idle host. A slow file can hold up several. */
#define MAX_SILENCE_NS (30 * NS_PER_S)

void status_board_post(struct status_board *board, const struct agent_status *status)
{
	LOCK_SCOPE(&board->lock);
	board->status = *status;
}

struct agent_status status_board_read(struct status_board *board)
{
	LOCK_SCOPE(&board->lock);
	return board->status;
}

bool agent_status_is_sampling(const struct agent_status *status)
{
	return status->progress_ns && clock_now_ns() < status->progress_ns + MAX_SILENCE_NS;
}
