// As leak.c, with C++'s containers.
#include <list>
#include <string>

#include "../workload.h"

static const size_t block_bytes = 30000;

FRAME void parse_request()
{
	keep(std::string(block_bytes, 'a').data());
}

FRAME void add_to_cache(std::list<std::string> &cache)
{
	cache.emplace_back(block_bytes, 'b');
}

int main()
{
	std::list<std::string> cache;

	wait_for_start();
	do {
		parse_request();
		add_to_cache(cache);
		usleep(100);
	} while (write(STDOUT_FILENO, ".", 1) == 1);
}
