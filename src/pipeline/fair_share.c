#include "pipeline/fair_share.h"

#include "base/hash.h"
#include "base/log.h"

/* In foreign_file.h's unit of work, of which a second holds about 1 GiB. */
#define LARGE_DEBT (512 * MIB)
#define HUGE_DEBT (4 * GIB) /* too much even if nobody waits, since it uses up --max-cpu */
#define PAID_PER_MS (32 * KIB)
#define WORK_IN_LARGE_DEBT (32 * MIB) /* enough for most programs */
#define WORK_IN_HUGE_DEBT MIB
#define LONG_WAIT_NS (2 * NS_PER_S) /* a batch takes up to a second to come */
#define COMPANY_NS (10 * NS_PER_S)

struct debt {
	uint64_t work, as_of_ns;
};

static atomic_bool has_warned;

void fair_share_init(struct fair_share *share)
{
	*share = (struct fair_share){ .debts = TABLE_OF(uint64_t, struct debt) };
}

void fair_share_done(struct fair_share *share)
{
	table_done(&share->debts);
}

uint64_t fair_share_owner(const struct process *process)
{
	return process->container_id[0] ? hash_bytes(process->container_id, CONTAINER_ID_SIZE)
					: (uint64_t)process->family;
}

static uint64_t owed(const struct debt *debt, uint64_t now_ns)
{
	return debt->work - MIN(debt->work, (now_ns - debt->as_of_ns) / NS_PER_MS * PAID_PER_MS);
}

static uint64_t allowed_work(const struct fair_share *share, const struct traced_sample *sample)
{
	const struct debt *debt = table_find(&share->debts, &share->owner);

	if (!debt || debt->work < LARGE_DEBT / 2 || !share->last_company_ns ||
	    sample->time_ns > share->last_company_ns + COMPANY_NS)
		return UINT64_MAX;

	uint64_t now_ns = clock_now_ns(), work = owed(debt, now_ns);

	if (work >= HUGE_DEBT - WORK_IN_LARGE_DEBT)
		return WORK_IN_HUGE_DEBT;
	if (work >= LARGE_DEBT && now_ns > sample->time_ns + LONG_WAIT_NS)
		return WORK_IN_LARGE_DEBT;
	return HUGE_DEBT - work;
}

void fair_share_begin(struct fair_share *share, uint64_t owner, const struct traced_sample *sample)
{
	if (share->last_pid && share->last_pid != sample->origin.pid)
		share->last_company_ns = MAX(share->last_company_ns, sample->time_ns);
	share->last_pid = sample->origin.pid;
	share->owner = owner;
	share->allowed = allowed_work(share, sample);
	foreign_file_allow_work(share->allowed);
	if (share->allowed > WORK_IN_LARGE_DEBT || atomic_exchange(&has_warned, true))
		return;
	log_warning(
		"the files of process %d (%s) and its container or family take long to read; so that others keep their names, large ones show file and offset for a while",
		sample->origin.pid, sample->origin.comm);
}

void fair_share_end(struct fair_share *share)
{
	uint64_t work = share->allowed - foreign_file_work_left();

	foreign_file_allow_work(UINT64_MAX);
	if (!work)
		return;

	struct debt *debt = table_insert(&share->debts, &share->owner, NULL);
	uint64_t now_ns = clock_now_ns();

	/* So that it is over soon after the owner has stopped. */
	*debt = (struct debt){ MIN(owed(debt, now_ns) + work, HUGE_DEBT + LARGE_DEBT), now_ns };
}

void fair_share_tidy(struct fair_share *share)
{
	struct table kept = TABLE_OF(uint64_t, struct debt);
	uint64_t now_ns = clock_now_ns();

	table_for_each(struct debt, debt, &share->debts) {
		if (owed(debt, now_ns))
			*(struct debt *)table_insert(&kept, table_key_of(&share->debts, debt),
						     NULL) = *debt;
	}
	table_done(&share->debts);
	share->debts = kept;
}
