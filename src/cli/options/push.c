#include "cli/options/push.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "base/quantity.h"
#include "net/url.h"

#define MIN_SPOOL_BYTES (64 * KIB)

/* No error here quotes the value, which may hold a password. */
static int add_target(void *settings, const char *value, struct error *err)
{
	struct push_options *options = settings;
	AUTO(url_free) struct url *url = NULL;
	struct push_target target = { .url = strchr(value, '=') };

	if (target.url)
		target.dialect = push_dialect_named(value, (size_t)(target.url - value));
	if (!target.dialect)
		return error_usage(err, -EINVAL, "give pyroscope=URL, parca=URL or otlp=URL");
	target.url++;
	if (url_parse(target.url, &url, NULL) < 0 || strpbrk(target.url, "?#"))
		return error_usage(err, -EINVAL,
				   "the URL is not of the form http[s]://HOST[:PORT][/PATH]");
	for (size_t i = 0; i < options->target_count; i++) {
		if (options->targets[i].dialect == target.dialect &&
		    strcmp(options->targets[i].url, target.url) == 0)
			return 0;
	}
	if (options->target_count == PUSH_MAX_TARGETS)
		return error_usage(err, -E2BIG, "at most %d servers", PUSH_MAX_TARGETS);
	options->targets[options->target_count++] = target;
	return 0;
}

static bool is_label_key(const char *key, size_t len)
{
	for (size_t i = 0; i < len; i++) {
		if (!isalnum((unsigned char)key[i]) && key[i] != '_' && key[i] != '.')
			return false;
	}
	return isalpha((unsigned char)key[0]) && len < PUSH_MAX_KEY_BYTES;
}

static int add_label(void *settings, const char *value, struct error *err)
{
	struct push_options *options = settings;
	size_t len = strcspn(value, "="), index = 0;

	if (!value[len] || !value[len + 1] || !is_label_key(value, len))
		return error_usage(
			err, -EINVAL,
			"'%s' is not KEY=VALUE, with a KEY of a letter and then letters, digits, _ or .",
			value);

	AUTO(free) char *key = xstrndup(value, len);

	while (index < options->label_count && strcmp(options->label_keys[index], key) != 0)
		index++;
	if (index == PUSH_MAX_LABELS)
		return error_usage(err, -E2BIG, "at most %d labels", PUSH_MAX_LABELS);
	memcpy(options->label_keys[index], key, len + 1);
	options->label_values[index] = value + len + 1;
	options->label_count = MAX(options->label_count, index + 1);
	return 0;
}

static int add_header_file(void *settings, const char *value, struct error *err)
{
	vector_push(&((struct push_settings *)settings)->header_files, value);
	return 0;
}

static int set_ca_file(void *settings, const char *value, struct error *err)
{
	((struct push_options *)settings)->ca_file = value;
	return 0;
}

static int set_spool_dir(void *settings, const char *value, struct error *err)
{
	((struct push_options *)settings)->spool_dir = value;
	return 0;
}

static int set_spool_size(void *settings, const char *value, struct error *err)
{
	uint64_t *bytes = &((struct push_options *)settings)->spool_bytes;
	int rc = quantity_parse_size(value, bytes, err);

	if (rc == 0 && *bytes < MIN_SPOOL_BYTES)
		return error_usage(err, -EINVAL, "'%s' is less than 64K", value);
	return rc;
}

static int set_timeout(void *settings, const char *value, struct error *err)
{
	return quantity_parse_time(value, &((struct push_options *)settings)->timeout_ns, err);
}

const struct option_spec push_option_specs[] = {
	{ 0, "push", "KIND=URL",
	  "Send profiles to pyroscope=URL, parca=URL or otlp=URL; repeatable",
	  .apply = add_target },
	{ 0, "label", "KEY=VALUE", "Add to each push; repeatable", .apply = add_label },
	{ 0, "header-file", "[URL=]FILE",
	  "Send these headers, one a line; with URL, only to that server",
	  .apply = add_header_file },
	{ 0, "ca-file", "FILE", "Trust these certificates, not the system's",
	  .apply = set_ca_file },
	{ 0, "push-timeout", "TIME", "For one request (default 15s)", .apply = set_timeout },
	{ 0, "spool-dir", "DIR",
	  "Keep unsent profiles here (default " PUSH_DEFAULT_SPOOL_DIR "); none for memory",
	  .apply = set_spool_dir },
	{ 0, "spool-size", "SIZE", "Past it, the oldest are dropped (default 256M)",
	  .apply = set_spool_size },
	{ 0 },
};

static int give_to_all(struct push_options *options, const char *path, struct error *err)
{
	AUTO(url_free) struct url *first = NULL;

	for (size_t i = 0; i < options->target_count; i++) {
		AUTO(url_free) struct url *url = NULL;
		int rc = url_parse(options->targets[i].url, &url, err);

		if (rc < 0)
			return rc;
		if (first && !url_same_origin(first, url))
			return error_usage(
				err, -EINVAL,
				"--header-file %s would send its secrets to both %s and %s; say whose they are, as in --header-file %s=%s",
				path, first->shown, url->shown, first->shown, path);
		if (!first)
			first = TAKE(url);
		options->targets[i].header_file = path;
	}
	return 0;
}

static bool is_within(const struct url *url, const struct url *base)
{
	size_t len = strlen(base->target);

	while (len && base->target[len - 1] == '/')
		len--;
	return url_same_origin(url, base) && strncmp(url->target, base->target, len) == 0 &&
	       (!url->target[len] || url->target[len] == '/');
}

/* No error here quotes the value, which may hold a password. */
static int give_to_some(struct push_options *options, const char *value,
			size_t closeness[PUSH_MAX_TARGETS], struct error *err)
{
	const char *authority = strstr(value, "//") + 2;
	const char *at = memrchr(authority, '@', strcspn(authority, "/"));
	const char *equals = strchr(at ? at : authority, '=');
	AUTO(free) char *text = xstrndup(value, equals ? (size_t)(equals - value) : 0);
	AUTO(url_free) struct url *base = NULL;
	bool is_used = false;

	if (!equals || !equals[1] || url_parse(text, &base, NULL) < 0)
		return error_usage(err, -EINVAL, "--header-file: give FILE or URL=FILE");
	for (size_t i = 0; i < options->target_count; i++) {
		AUTO(url_free) struct url *url = NULL;

		if (url_parse(options->targets[i].url, &url, NULL) < 0 || !is_within(url, base))
			continue;
		is_used = true;
		if (strlen(base->target) < closeness[i])
			continue;
		closeness[i] = strlen(base->target);
		options->targets[i].header_file = equals + 1;
	}
	return is_used ? 0
		       : error_usage(err, -EINVAL, "--header-file: no --push goes to %s",
				     base->shown);
}

static bool names_server(const char *value)
{
	return strncasecmp(value, "http://", strlen("http://")) == 0 ||
	       strncasecmp(value, "https://", strlen("https://")) == 0;
}

int push_settings_check(struct push_settings *settings, struct error *err)
{
	size_t closeness[PUSH_MAX_TARGETS] = { 0 };
	int rc = 0;

	vector_for_each(value, &settings->header_files) {
		if (rc == 0 && !names_server(*value))
			rc = give_to_all(&settings->options, *value, err);
	}
	vector_for_each(value, &settings->header_files) {
		if (rc == 0 && names_server(*value))
			rc = give_to_some(&settings->options, *value, closeness, err);
	}
	return rc;
}
