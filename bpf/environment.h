/*
 * The copy of a stack and the walks of script frames are written once, and run in two places: in
 * BPF on the current thread, and in user space on a thread that sleeps. They use only these:
 *
 *   settings, VERIFIED_ONCE, barrier_var()
 *   own_builder()                      the record that is being built, or NULL
 *   read_user(to, size, address)       reads the process, or zeroes `to` and returns false
 *   thread_tls(), thread_is_main(), thread_is_alone(), thread_main_stack_top(),
 *   thread_signal_stack(), thread_signal_stack_bytes(), thread_has_go_handler()
 *   thread_register(number)            any of user mode, by DWARF's number, which is a constant
 *   thread_stack_gaps(tid)             the large frames that its stack is known to have, or NULL
 *   script_known_file(shape, variant)  what is known of a file, or NULL
 *   script_sent_slot(key)              where a code is noted once its description has been sent
 *   script_hint_slot(hash)             a word that lasts from one walk to the next, by chance
 */
#pragma once

#ifdef __bpf__
#include "bpf/in_kernel.h"
#else
#include "capture/outside/environment.h"
#endif

/* 0 if it cannot be read. */
static __always_inline __u64 read_user_word(__u64 address)
{
	__u64 word;

	read_user(&word, sizeof(word), address);
	return word;
}
