/* Lists in an option's value. */
#pragma once

#include <string.h>

#define LIST_SPACES " \t\r\n"

/* As strsep(), where a comma or spaces part the items, so that pidof and pgrep can make the list.
 */
static inline char *list_next(char **rest)
{
	char *item = *rest + strspn(*rest, LIST_SPACES),
	     *end = item + strcspn(item, "," LIST_SPACES);
	char *next = end + strspn(end, LIST_SPACES);

	*rest = *next ? next + (*next == ',') : NULL;
	*end = '\0';
	return item;
}
