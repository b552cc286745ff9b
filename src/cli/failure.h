/* How every command ends on an error. */
#pragma once

#include "base/error.h"
#include "base/log.h"

/* Logs it, and returns its exit status. */
static inline int failure_report(const struct error *err)
{
	log_error("%s", err->text);
	return (int)err->class;
}
