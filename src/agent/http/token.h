/* The bearer token that guards profiles. It follows its file, so it can be rotated. One thread. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

#define TOKEN_MAX_BYTES 4096

struct server_token {
	const char *path;
	char text[TOKEN_MAX_BYTES]; /* padded with zeros */
};

/* Borrows path. */
int server_token_init(struct server_token *token, const char *path, struct error *err);

/* authorization is the header's value, or NULL. The time taken tells nothing of the token. */
bool server_token_admits(struct server_token *token, const char *authorization);
