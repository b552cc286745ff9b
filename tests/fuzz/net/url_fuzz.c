/* Four lines: a URL, a Location that a server redirects it to, a proxy, and no_proxy. */
#include <ctype.h>

#include "../fuzz.h"
#include "base/alloc.h"
#include "net/listen_address.h"
#include "net/proxy.h"

/* Or it could add words or lines to a request. */
static bool is_one_word(const char *text)
{
	while (isgraph((unsigned char)*text))
		text++;
	return !*text;
}

static void check(const struct url *url)
{
	FUZZ_CHECK(url->port && url->target[0] == '/');
	FUZZ_CHECK(is_one_word(url->host) && is_one_word(url->authority));
	FUZZ_CHECK(is_one_word(url->target) && is_one_word(url->shown));
	FUZZ_CHECK(!url->credentials || is_one_word(url->credentials));
	FUZZ_CHECK(!strpbrk(url->authority, "@/") && !strchr(url->shown, '?'));
}

/* Unlike setenv(), which keeps each value for good. */
static void check_proxy(const struct url *url, const char *address, const char *exempt)
{
	AUTO(free) char *proxy_variable = xasprintf("http_proxy=%s", address);
	AUTO(free) char *exempt_variable = xasprintf("no_proxy=%s", exempt);
	char **real = environ, *made_up[] = { proxy_variable, exempt_variable, NULL };
	AUTO(url_free) struct url *proxy = NULL;

	environ = made_up;
	proxy_for(url, &proxy, NULL);
	environ = real;
	if (proxy)
		check(proxy);
}

static const char *next_line(char **rest)
{
	return *rest ? strsep(rest, "\n") : "";
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(free) char *text = xstrndup((const char *)data, size);
	char *rest = text;
	const char *first = next_line(&rest), *location = next_line(&rest);
	const char *proxy = next_line(&rest), *exempt = next_line(&rest);
	AUTO(url_free) struct url *url = NULL;
	AUTO(url_free) struct url *next = NULL;
	struct listen_address address;

	if (listen_address_parse(first, &address, NULL) == 0)
		free(listen_address_text(&address));
	if (url_parse(first, &url, NULL) < 0)
		return 0;
	check(url);
	check_proxy(url, proxy, exempt);
	if (url_follow(url, location, &next, NULL) < 0)
		return 0;
	check(next);
	FUZZ_CHECK(!next->credentials || strchr(location, '@') || url_same_origin(url, next));
	return 0;
}
