/* The steps by which a capture starts, one at a time, and without recording a sample. */
#pragma once

#include "base/cleanup.h"
#include "base/error.h"
#include "capture/options.h"

struct dry_run;

/* Loads and attaches the programs. */
int dry_run_new(const struct capture_options *options, struct dry_run **out, struct error *err);
void dry_run_free(struct dry_run *run);
DEFINE_AUTO(struct dry_run *, dry_run_free)

/* Fails, with the remedy, unless the event delivers samples. 1 if it opens, and may be rare. */
int dry_run_try_event(const struct dry_run *run, const char *name, struct error *err);

/* Loads the programs of wall mode. Returns 1, and sets err, if they work but cannot sweep. */
int dry_run_try_waits(const struct capture_options *options, struct error *err);

/* Opens the rings that report new mappings, on every CPU that is online. */
int dry_run_try_side_band(struct error *err);
