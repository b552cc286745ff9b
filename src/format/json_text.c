#include "format/json_text.h"

#include <string.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/utf8.h"

void json_text_write(const char *text, FILE *out)
{
	AUTO(free) char *printable = xstrdup(text ? text : "");

	utf8_make_printable(printable, strlen(printable));
	putc('"', out);
	for (const char *c = printable; *c; c++) {
		if (*c == '"' || *c == '\\' || *c == '<' || (unsigned char)*c < ' ')
			fprintf(out, "\\u%04x", (unsigned int)*c);
		else
			putc(*c, out);
	}
	putc('"', out);
}
