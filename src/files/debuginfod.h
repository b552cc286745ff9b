/*
 * Debug files from the servers in DEBUGINFOD_URLS, fetched in the background by a few threads.
 *
 * There is one client in the process, and without that variable it does nothing. Start and stop
 * it while no thread unwinds; the other functions belong to the thread that does.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Asked again and again while a download is awaited: whether samples can afford that. */
struct debuginfod_patience {
	bool (*may_wait)(void *context);
	void *context;
};

/* Bad settings are warned of, and leave it off. */
void debuginfod_start(struct debuginfod_patience patience);

/* Abandons the downloads under way, and tells the user of them. Does not wait for them. */
void debuginfod_stop(void);

/* 0 while it is off. Otherwise it changes whenever it is worth asking for a file again. */
uint64_t debuginfod_epoch(void);

/* Where the file is in the cache, if it is there. To free. */
char *debuginfod_path(const char *build_id);

/*
 * Starts to fetch the file, unless that was done lately, and waits while patience lasts. Returns
 * whether it has arrived. name is the binary's, for the log.
 */
bool debuginfod_request(const char *build_id, const char *name);
