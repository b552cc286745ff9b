#include "runtime/app_name.h"

#include <stdio.h>
#include <string.h>

#include "unit.h"

/* A '|' ends each word. No name may be "secret". */
static const struct {
	const char *executable, *comm, *words, *app;
} cases[] = {
	{ "nginx", "nginx", "nginx: worker process|", "nginx" },
	{ "redis-check-rdb", "redis-server", "/usr/bin/redis-server 127.0.0.1:6379|||",
	  "redis-server" },
	{ "firefox", "Web Content", "secret|", "firefox" },
	{ "systemd-journald", "systemd-journal", "/lib/systemd/systemd-journald|",
	  "systemd-journald" },
	{ "python3.11", "python3", "python3|", "python3" },
	{ "python3.11", "python3", "/usr/bin/python3|-u|/srv/shop/cart.py|secret|", "cart.py" },
	{ "python3.13t", "python", "python|-W|secret|-X|dev|-m|shop.worker|secret|",
	  "shop.worker" },
	{ "python3.11", "python3", "python3|-umhttp.server|", "http.server" },
	{ "python3.11", "python3", "python3|-uc|secret|secret|", "python3" },
	{ "python3.11", "python3", "python3|-|secret|", "python3" },
	{ "python3.11", "python3", "python3|--|cart.py|", "cart.py" },
	{ "python3.11", "python3", "python3|-m|secret", "python3" },
	{ "python3.11", "gunicorn",
	  "python3|/bin/gunicorn|-b|secret:80|-e|secret:secret|shop.wsgi:app|", "shop.wsgi:app" },
	{ "python3.11", "python3", "python3|-m|uvicorn|--reload|shop:make('secret')|",
	  "shop:make" },
	{ "python3.11", "gunicorn", "python3|/bin/gunicorn|-c|secret|", "gunicorn" },
	{ "python3.11", "gunicorn: worke", "gunicorn: worker [shop.wsgi:app]|||", "shop.wsgi:app" },
	{ "java", "java", "java|-Dkey=secret|-cp|secret|-Xmx1g|shop.Main|secret|", "shop.Main" },
	{ "java", "java", "java|--add-opens|secret|-jar|/opt/shop.jar|secret|", "shop.jar" },
	{ "java", "java", "java|--module=shop/shop.Main|", "shop.Main" },
	{ "java", "java", "java|@options|secret|", "java" },
	{ "node", "node", "node|--max-old-space-size=99|-r|secret|/app/server|secret|", "server" },
	{ "node", "node", "node|--enable-source-maps|dist/main.js|", "main.js" },
	{ "node", "node", "node|--option-of-a-later-node|secret|main.js|", "node" },
	{ "node", "node", "node|-e|secret|", "node" },
	{ "ruby3.1", "ruby", "ruby|-I|secret|-w|bin/worker.rb|", "worker.rb" },
	{ "ruby3.1", "bundle", "puma 6.4.2 (tcp://secret) [shop]||", "puma" },
	{ "php8.2", "php", "php|-d|key=secret|-f|cron.php|", "cron.php" },
	{ "php8.2", "php", "php|-r|secret|", "php" },
	{ "php-fpm8.2", "php-fpm8.2", "php-fpm: pool www||", "php-fpm8.2" },
	{ "perl", "perl", "perl|-MData::Dumper|report.pl|", "report.pl" },
	{ "perl", "perl", "perl|-lne|secret|secret|", "perl" },
	{ "php8.2", "php", "php|--|secret|", "php" },
	{ "php8.2", "php", "php|--process-begin|secret|", "php" },
	{ "php8.2", "php", "php|-n|artisan|secret|", "artisan" },
	{ "perl", "perl", "perl|-CI|-e|secret|", "perl" },
	{ "ruby3.1", "ruby", "ruby|-KE|-e|secret|", "ruby" },
	{ "ruby3.1", "ruby", "ruby|-W:no-deprecated|server.rb|", "server.rb" },
	{ "lua5.4", "lua", "lua|--later|key='/secret'|", "lua" },
	{ "bash", "bash", "bash|+o|secret|-c|secret|", "bash" },
	{ "dotnet", "dotnet", "dotnet|exec|--depsfile|secret|Shop.dll|", "Shop.dll" },
	{ "dash", "sh", "sh|-ec|secret|secret|", "sh" },
	{ "busybox", "sh", "/bin/sh|/backup.sh|", "backup.sh" },
};

static void each_command_has_its_name(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char words[256], name[APP_NAME_SIZE];
		size_t len = (size_t)snprintf(words, sizeof(words), "%s", cases[i].words);

		for (size_t at = 0; at < len; at++)
			words[at] = (char)(words[at] == '|' ? '\0' : words[at]);
		app_name_of(cases[i].executable, cases[i].comm, words, len, name);
		if (strcmp(name, cases[i].app) != 0)
			fail_msg("%s is %s", cases[i].words, name);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_command_has_its_name),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
