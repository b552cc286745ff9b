// Many templates in few lines.
#include <map>
#include <regex>

std::map<std::string, int> count_words(const std::string &text)
{
	std::map<std::string, int> counts;
	std::regex word("\\w+");

	for (std::sregex_iterator at(text.begin(), text.end(), word), end; at != end; ++at)
		counts[at->str()]++;
	return counts;
}
