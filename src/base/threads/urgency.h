/*
 * How soon our threads get a CPU. Those that are urgent ask for nice -20 and a short slice, which
 * may be denied. The others take their turn with the host's own work, until the pressure reaches
 * their level. Any thread may call these.
 */
#pragma once

enum pressure {
	PRESSURE_NONE,
	PRESSURE_LIVE_MEMORY, /* a process is read after its samples, and keeps changing */
	PRESSURE_STARVATION, /* at their usual priority, our threads would lose samples */
};

/* The calling thread is urgent from this pressure on. Once called, urgency_leave() is due. */
void urgency_join(enum pressure level);
void urgency_leave(void);

void urgency_set_pressure(enum pressure pressure);
