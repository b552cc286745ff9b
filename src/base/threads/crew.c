#include "base/threads/crew.h"

#include <errno.h>
#include <semaphore.h>

#include "base/alloc.h"
#include "base/threads/thread.h"

struct member {
	struct crew *crew;
	pthread_t thread;
	sem_t called;
};

struct crew {
	struct crew_options options;
	size_t started;
	bool is_dismissed;
	sem_t done;
	struct member members[];
};

struct crew *crew_new(const struct crew_options *options)
{
	struct crew *crew = xzalloc(sizeof(*crew) + options->size * sizeof(struct member));

	crew->options = *options;
	sem_init(&crew->done, 0, 0);
	for (size_t i = 0; i < options->size; i++) {
		crew->members[i].crew = crew;
		sem_init(&crew->members[i].called, 0, 0);
	}
	return crew;
}

void crew_free(struct crew *crew)
{
	crew->is_dismissed = true;
	for (size_t i = 0; i < crew->options.size; i++) {
		sem_post(&crew->members[i].called);
		if (i < crew->started)
			pthread_join(crew->members[i].thread, NULL);
		sem_destroy(&crew->members[i].called);
	}
	sem_destroy(&crew->done);
	free(crew);
}

static void *serve(void *context)
{
	struct member *member = context;
	struct crew *crew = member->crew;
	size_t number = member - crew->members;

	if (crew->options.begin)
		crew->options.begin(number);
	while (TEMP_FAILURE_RETRY(sem_wait(&member->called)) == 0 && !crew->is_dismissed) {
		crew->options.work(crew->options.context, number);
		sem_post(&crew->done);
	}
	return NULL;
}

int crew_start(struct crew *crew)
{
	const struct crew_options *options = &crew->options;

	for (; options->size > 1 && crew->started < options->size; crew->started++) {
		struct member *member = &crew->members[crew->started];
		int rc = thread_start_urgent(&member->thread, options->name, options->urgent_from,
					     serve, member);
		if (rc < 0)
			return rc;
	}
	return 0;
}

void crew_run(struct crew *crew)
{
	const struct crew_options *options = &crew->options;
	size_t called = 0;

	for (size_t i = 0; i < options->size; i++) {
		if (!options->has_work(options->context, i))
			continue;
		if (i < crew->started) {
			sem_post(&crew->members[i].called);
			called++;
		} else {
			options->work(options->context, i);
		}
	}
	while (called--)
		TEMP_FAILURE_RETRY(sem_wait(&crew->done));
}
