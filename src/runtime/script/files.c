#include "runtime/script/files.h"

#include "base/table.h"
#include "base/threads/job.h"
#include "base/threads/thread.h"
#include "files/mapped_file.h"
#include "runtime/script/script.h"

#define MAX_AWAITED_HOSTS 256

struct script_files {
	atomic_uint references;
	pthread_mutex_t lock; /* never held across I/O */
	struct event_source source;
	struct table known; /* struct script_file_key to struct script_file */
	const struct script_runtime *runtimes[MAX_SAMPLERS];
	VECTOR(struct job *) host_jobs;
};

/* A sampler finds a library by way of the program that has loaded it. */
struct host_job {
	struct job job;
	struct script_files *files;
	const struct runtime *runtime;
	uint64_t sampler;
	pid_t tid;
};

struct script_files *script_files_new(struct event_source source)
{
	struct script_files *files = xzalloc(sizeof(*files));

	files->references = 1;
	files->source = source;
	files->known = TABLE_OF(struct script_file_key, struct script_file);
	pthread_mutex_init(&files->lock, NULL);
	return files;
}

struct script_files *script_files_hold(struct script_files *files)
{
	files->references++;
	return files;
}

void script_files_release(struct script_files *files)
{
	if (--files->references)
		return;
	table_done(&files->known);
	vector_done(&files->host_jobs);
	pthread_mutex_destroy(&files->lock);
	free(files);
}

static struct job *take_host_job(struct script_files *files)
{
	LOCK_SCOPE(&files->lock);
	return files->host_jobs.count ? files->host_jobs.items[--files->host_jobs.count] : NULL;
}

void script_files_wait(struct script_files *files, uint64_t limit_ns)
{
	for (struct job *job; (job = take_host_job(files)); job_release(job))
		job_wait_until(job, limit_ns);
}

void script_files_close(struct script_files *files)
{
	pthread_mutex_lock(&files->lock);
	files->source = event_source_none;
	pthread_mutex_unlock(&files->lock);
	script_files_wait(files, 0);
	script_files_release(files);
}

static bool gives_way(const struct script_files *files, const struct script_file *file)
{
	return files->runtimes[file->sampler]->gives_way;
}

/* A walk tries the variants in turn until one is missing, so those before it are told as well. */
static void add(struct script_files *files, uint64_t shape, const struct script_file *file)
{
	LOCK_SCOPE(&files->lock);
	if (files->known.count >= SCRIPT_MAX_FILES)
		table_done(&files->known);
	for (struct script_file_key key = { .shape = shape };
	     shape && key.variant < SCRIPT_VARIANTS; key.variant++) {
		bool is_new;
		struct script_file *known = table_insert(&files->known, &key, &is_new);

		if (is_new || (gives_way(files, known) && !gives_way(files, file)))
			*known = *file;
		files->source.add_script_file(files->source.context, &key, known,
					      files->runtimes[known->sampler]->sampler);
		if (memcmp(known, file, sizeof(*file)) == 0 ||
		    (gives_way(files, file) && !gives_way(files, known)))
			return;
	}
}

static void add_host(const struct host_job *host, const struct elf_image *elf)
{
	struct runtime_build own = { 0 };

	READ_SCOPE(reads);
	struct script_place place = script_place_of_host(elf);

	/* A program's own interpreter overrides that of a library, which extensions may pull in. */
	if (!host->runtime->probe(elf, "", &own) && !reads.rc)
		add(host->files, place.shape,
		    &(struct script_file){ host->sampler, place.code_vaddr,
					   .debug_vaddr = place.debug_vaddr });
}

static void run_host_job(struct job *job)
{
	struct host_job *host = CONTAINER_OF(job, struct host_job, job);
	AUTO(foreign_file_release) struct foreign_file *file = NULL;
	int fd = mapped_file_open_executable(host->tid);

	if (fd < 0 || foreign_file_new(fd, &file) < 0)
		return;

	AUTO(foreign_file_release) struct foreign_file *reader = foreign_file_for_job(file);
	struct elf_image elf;
	if (elf_image_init(&elf, reader) == 0)
		add_host(host, &elf);
	elf_image_done(&elf);
}

static void free_host_job(struct job *job)
{
	struct host_job *host = CONTAINER_OF(job, struct host_job, job);

	script_files_release(host->files);
	free(host);
}

/* A job of its own, since the program may be on a filesystem that stalls. */
static void look_for_host(struct script_files *files, const struct runtime *runtime,
			  uint64_t sampler, pid_t tid)
{
	struct host_job *host = xmalloc(sizeof(*host));

	*host = (struct host_job){ .files = script_files_hold(files),
				   .runtime = runtime,
				   .sampler = sampler,
				   .tid = tid };
	job_init(&host->job, JOB_DOMAIN_PROCESS(tid), run_host_job, free_host_job);
	job_start(&host->job);

	/* Only the wait modes ever wait for them. */
	LOCK_SCOPE(&files->lock);
	size_t kept = 0;

	vector_for_each(job, &files->host_jobs) {
		if (kept + 1 < MAX_AWAITED_HOSTS && !job_has_run(*job))
			files->host_jobs.items[kept++] = *job;
		else
			job_release(*job);
	}
	files->host_jobs.count = kept;
	vector_push(&files->host_jobs, &host->job);
}

void script_files_add(struct script_files *files, const struct runtime_build *build,
		      uint64_t sampler, pid_t tid)
{
	if (sampler >= MAX_SAMPLERS)
		return;
	pthread_mutex_lock(&files->lock);
	files->runtimes[sampler] = build->runtime->script;
	pthread_mutex_unlock(&files->lock);
	add(files, build->place.shape,
	    &(struct script_file){ sampler, build->place.code_vaddr, .layout = build->layout });
	if (build->place.is_library)
		look_for_host(files, build->runtime, sampler, tid);
}

bool script_files_find(struct script_files *files, const struct script_file_key *key,
		       struct script_file *out)
{
	LOCK_SCOPE(&files->lock);
	const struct script_file *file = table_find(&files->known, key);

	if (file)
		*out = *file;
	return file != NULL;
}

struct outside_walker script_files_walker(struct script_files *files,
					  const struct script_file_key *key)
{
	LOCK_SCOPE(&files->lock);
	const struct script_file *file = table_find(&files->known, key);

	if (!file)
		return (struct outside_walker){ 0 };
	return (struct outside_walker){ files->runtimes[file->sampler]->walk_outside,
					file->sampler };
}
