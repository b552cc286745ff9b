/* A number that one thread raises from 0, and that others can wait for. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

struct watermark {
	pthread_mutex_t lock;
	pthread_cond_t raised;
	uint64_t level;
};

void watermark_init(struct watermark *mark);
void watermark_done(struct watermark *mark);

void watermark_raise(struct watermark *mark, uint64_t level);

/* Returns whether it has reached that level. */
bool watermark_await(struct watermark *mark, uint64_t level, uint64_t timeout_ns);
