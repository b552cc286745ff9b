/* The agent's status and its pushes, in Prometheus's text format. */
#pragma once

#include <event2/buffer.h>

#include "agent/push/pusher.h"
#include "agent/status.h"
#include "profile/withheld_cpu.h"

#define METRICS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* pusher may be NULL. */
void metrics_write(const struct agent_status *status, struct pusher *pusher, struct evbuffer *out);
void metrics_write_withheld(const struct withheld_cpu *withheld, struct evbuffer *out);
