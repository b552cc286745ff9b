/* Who ran sudo, and so should get what we make as root. */
#pragma once

#include <sys/types.h>

/* Without sudo these are -1, which is nobody's id, and which chown() takes for "no change". */
uid_t sudo_uid(void);
gid_t sudo_gid(void);
