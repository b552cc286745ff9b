#include "recorder/selection.h"

#include "base/table.h"
#include "recorder/sieve.h"

/* Returns whether it found any that the capture did not have. */
static bool choose_descendants(struct capture *capture, struct table *family,
			       struct pid_list *chosen)
{
	struct parentage_list processes = { 0 };
	bool found_any = false;

	procfs_list_processes(&processes);
	for (bool grew = true; grew;) {
		grew = false;
		vector_for_each(process, &processes) {
			if (!table_find(family, &process->parent_pid) ||
			    table_find(family, &process->pid))
				continue;
			table_insert(family, &process->pid, NULL);
			vector_push(chosen, process->pid);
			found_any |= capture_choose_process(capture, process->pid);
			grew = true;
		}
	}
	vector_done(&processes);
	return found_any;
}

static void list_passing(const struct capture_filter *filter, struct pid_list *chosen)
{
	struct sieve sieve;

	sieve_init(&sieve, filter);
	procfs_list_pids(chosen);
	sieve_apply(&sieve, chosen);
	sieve_done(&sieve);
}

int selection_apply(struct capture *capture, const struct capture_filter *filter,
		    struct pid_list *chosen, struct error *err)
{
	struct table family = TABLE_OF(pid_t, char);

	for (size_t i = 0; i < filter->tid_count; i++) {
		pid_t owner = procfs_owner_of(filter->tids[i]);
		int rc =
			owner > 0 ? capture_choose_thread(capture, filter->tids[i], owner, err) : 0;

		if (rc < 0)
			return rc;
		if (owner > 0 && (!chosen->count || chosen->items[chosen->count - 1] != owner))
			vector_push(chosen, owner);
	}
	for (size_t i = 0; i < filter->pid_count; i++) {
		table_insert(&family, &filter->pids[i], NULL);
		capture_choose_process(capture, filter->pids[i]);
		vector_push(chosen, filter->pids[i]);
	}
	/* BPF follows the forks of a chosen process, but one may fork just before it is chosen. */
	while (filter->pid_count && choose_descendants(capture, &family, chosen))
		;
	table_done(&family);
	if (!filter->pid_count && !filter->tid_count && !selection_is_whole_host(filter))
		list_passing(filter, chosen);
	return 0;
}

bool selection_is_whole_host(const struct capture_filter *filter)
{
	return !filter->pid_count && !filter->tid_count && !filter->comm_glob_count &&
	       !filter->cgroup_path_count;
}
