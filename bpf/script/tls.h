/* Finds a file's thread-local variables, in glibc and in musl, without running any of its code. */
#pragma once

#include "bpf/script/frames.h"

/* A descriptor of static storage has an offset where the others have a pointer. */
#define SCRIPT_MAX_STATIC_TLS_BYTES (1ULL << 21)

static __always_inline __u64 script_tls_of_module(const struct script_walker *walker,
						  const struct script_tls *tls, __u64 module)
{
	__s64 vector_offset = !HAS_LINK_REGISTER ? 8 : tls->is_musl ? -8 : 0;
	__u64 vector = read_user_word(walker->thread_pointer + vector_offset);

	return read_user_word(vector + module * (tls->is_musl ? 8 : 16));
}

/* Check what lies there: a thread that has not yet used a library's block may have none. */
static __always_inline __u64 script_tls_block(const struct script_walker *walker,
					      const struct script_tls *tls, __u64 bias)
{
	if (tls->kind == SCRIPT_TLS_FIXED)
		return walker->thread_pointer + tls->offset;

	bool is_descriptor = tls->kind == SCRIPT_TLS_DESCRIPTOR;
	__u64 word = read_user_word(bias + tls->slot_vaddr + (is_descriptor ? 8 : 0));

	if (tls->kind == SCRIPT_TLS_OFFSET ||
	    (is_descriptor && word + SCRIPT_MAX_STATIC_TLS_BYTES < 2 * SCRIPT_MAX_STATIC_TLS_BYTES))
		return walker->thread_pointer + word + tls->offset;
	return script_tls_of_module(walker, tls, is_descriptor ? read_user_word(word) : word);
}
