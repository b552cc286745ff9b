#include "agent/http/token.h"

#include <errno.h>
#include <openssl/crypto.h>
#include <string.h>
#include <sys/stat.h>

#include "base/io/small_file.h"
#include "base/utf8.h"

#define SCHEME "Bearer "
#define BLANKS " \t\r\n"

/* False unless text is one word that fits. */
static bool pad_word(const char *text, char padded[TOKEN_MAX_BYTES])
{
	const char *word = text + strspn(text, BLANKS);
	size_t len = strcspn(word, BLANKS);

	if (!len || len >= TOKEN_MAX_BYTES || word[len + strspn(word + len, BLANKS)])
		return false;
	memset(padded, 0, TOKEN_MAX_BYTES);
	memcpy(padded, word, len);
	return true;
}

/* A failure leaves the token as it was. */
static int read_token(struct server_token *token, struct error *err)
{
	char contents[2 * TOKEN_MAX_BYTES];
	ssize_t len = small_file_read(token->path, contents, sizeof(contents));

	if (len < 0)
		return error_sys(err, (int)len, "read the token file %s", token->path);

	size_t mark_len = strncmp(contents, UTF8_BOM, strlen(UTF8_BOM)) ? 0 : strlen(UTF8_BOM);
	if (strlen(contents) != (size_t)len || !pad_word(contents + mark_len, token->text))
		return error_set(
			err, -EINVAL,
			"the token file %s must hold one word of under %d bytes; 'openssl rand -hex 32' makes one",
			token->path, TOKEN_MAX_BYTES);
	return 0;
}

int server_token_init(struct server_token *token, const char *path, struct error *err)
{
	token->path = path;
	return read_token(token, err);
}

bool server_token_admits(struct server_token *token, const char *authorization)
{
	char offered[TOKEN_MAX_BYTES];
	struct stat status;

	if (!authorization || strncasecmp(authorization, SCHEME, strlen(SCHEME)) != 0 ||
	    !pad_word(authorization + strlen(SCHEME), offered))
		return false;
	/* A pipe can be read only once. */
	if (stat(token->path, &status) == 0 && S_ISREG(status.st_mode))
		read_token(token, NULL);
	return CRYPTO_memcmp(offered, token->text, sizeof(offered)) == 0;
}
