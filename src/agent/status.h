/* How the agent is doing. Its thread posts this every second, and any thread may read it. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "profile/account.h"

struct write_stats {
	uint64_t written, failed;
	uint64_t skipped; /* of the failed: to leave room on the disk */
	uint64_t blocked_ns; /* how long the oldest write under way has taken */
};

struct agent_status {
	/* Since the start. Samples on their way are taken, and neither written nor lost yet. */
	struct account samples;
	const char *mode, *event; /* they last as long as the agent; NULL before sampling starts */
	double frequency_hz; /* on each CPU now, after --max-cpu; 0 with --period */
	uint64_t sample_weight; /* what one sample counts for: 1, unless the rate was lowered */

	uint64_t intervals; /* that have ended */
	struct write_stats writes;

	uint64_t start_unix_ns;
	uint64_t cpu_ns; /* of the process */
	uint64_t memory_bytes, peak_memory_bytes; /* resident, plus BPF maps */

	uint64_t progress_ns; /* samples up to then have been unwound; 0 unless sampling */
};

struct status_board {
	pthread_mutex_t lock;
	struct agent_status status;
};

#define STATUS_BOARD_INIT ((struct status_board){ .lock = PTHREAD_MUTEX_INITIALIZER })

void status_board_post(struct status_board *board, const struct agent_status *status);
struct agent_status status_board_read(struct status_board *board);

/* False before the start, after a failure or the end, and while a thread of ours is stuck. */
bool agent_status_is_sampling(const struct agent_status *status);
