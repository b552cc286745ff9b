#include "net/url.h"

#include <errno.h>
#include <event2/http.h>
#include <string.h>

#include "base/base64.h"

#define MAX_URL_BYTES 8192

DEFINE_AUTO(struct evhttp_uri *, evhttp_uri_free)

static char *encode_credentials(const char *userinfo)
{
	AUTO(free) char *pair = xasprintf("%s%s", userinfo, strchr(userinfo, ':') ? "" : ":");
	size_t len = 0;
	AUTO(free) char *plain = evhttp_uridecode(pair, 0, &len);

	return base64_encode(plain, plain ? len : 0);
}

static struct url *url_from(const struct evhttp_uri *uri, bool is_tls)
{
	const char *host = evhttp_uri_get_host(uri), *userinfo = evhttp_uri_get_userinfo(uri);
	const char *path = evhttp_uri_get_path(uri), *query = evhttp_uri_get_query(uri);
	int port = evhttp_uri_get_port(uri), usual_port = is_tls ? 443 : 80;
	struct url *url = xzalloc(sizeof(*url));

	url->is_tls = is_tls;
	url->host = host[0] == '[' ? xstrndup(host + 1, strlen(host) - 2) : xstrdup(host);
	url->port = (uint16_t)(port > 0 ? port : usual_port);
	url->authority = url->port == usual_port ? xstrdup(host) : xasprintf("%s:%d", host, port);
	url->target = xasprintf("%s%s%s", *path ? path : "/", query ? "?" : "", query ? query : "");
	url->credentials = userinfo ? encode_credentials(userinfo) : NULL;
	url->shown = xasprintf("%s://%s%s", is_tls ? "https" : "http", url->authority, path);
	return url;
}

int url_parse(const char *text, struct url **out, struct error *err)
{
	AUTO(evhttp_uri_free)
	struct evhttp_uri *uri = strlen(text) <= MAX_URL_BYTES ? evhttp_uri_parse(text) : NULL;
	const char *scheme = uri ? evhttp_uri_get_scheme(uri) : NULL;
	const char *host = uri ? evhttp_uri_get_host(uri) : NULL;
	bool is_tls = scheme && strcasecmp(scheme, "https") == 0;

	if (!scheme || !host || !*host || (!is_tls && strcasecmp(scheme, "http") != 0) ||
	    evhttp_uri_get_port(uri) == 0) {
		error_set(err, -EINVAL, "the URL is not of the form http[s]://HOST[:PORT][/PATH]");
		return -EINVAL;
	}
	*out = url_from(uri, is_tls);
	return 0;
}

void url_free(struct url *url)
{
	if (!url)
		return;
	free(url->host);
	free(url->authority);
	free(url->target);
	free(url->credentials);
	free(url->shown);
	free(url);
}

static char *make_absolute(const struct url *base, const char *location)
{
	const char *scheme = base->is_tls ? "https" : "http";

	if (location[strcspn(location, ":/?#")] == ':')
		return xstrdup(location);
	if (strncmp(location, "//", 2) == 0)
		return xasprintf("%s:%s", scheme, location);

	size_t kept = location[0] == '/' ? 0 : strcspn(base->target, "?");

	while (location[0] != '?' && kept && base->target[kept - 1] != '/')
		kept--;
	return xasprintf("%s://%s%.*s%s", scheme, base->authority, (int)kept, base->target,
			 location);
}

int url_follow(const struct url *base, const char *location, struct url **out, struct error *err)
{
	AUTO(free) char *text = make_absolute(base, location);
	int rc = url_parse(text, out, err);

	if (rc == 0 && base->credentials && !(*out)->credentials && url_same_origin(base, *out))
		(*out)->credentials = xstrdup(base->credentials);
	return rc;
}

bool url_same_origin(const struct url *a, const struct url *b)
{
	return a->is_tls == b->is_tls && a->port == b->port && strcasecmp(a->host, b->host) == 0;
}
