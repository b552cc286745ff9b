#pragma once

#include <openssl/evp.h>

#include "base/alloc.h"

/* From malloc(). len is below 1 GiB. This is mere arithmetic, which does not set OpenSSL up. */
static inline char *base64_encode(const void *bytes, size_t len)
{
	char *text = xmalloc((len + 2) / 3 * 4 + 1);

	EVP_EncodeBlock((unsigned char *)text, bytes, (int)len);
	return text;
}
