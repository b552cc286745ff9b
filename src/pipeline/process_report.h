/*
 * Fills the summary's lists of processes and of exits, as the process table lets go of them. It
 * borrows all that it points to, and belongs to the unwinding thread.
 */
#pragma once

#include "pipeline/attribution.h"
#include "pipeline/exit_report.h"
#include "process/process_table.h"
#include "runtime/runtimes.h"

struct process_report {
	struct summary *summary;
	struct attribution *attribution;
	struct runtimes *runtimes;
	bool filters_processes; /* so each selected one is of interest, sampled or not */
	struct exit_report exits;
};

struct process_listener process_report_listener(struct process_report *report);
