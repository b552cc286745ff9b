#include "format/flame/html.h"

#include <string.h>

#include "format/flame/html_data.h"

#define SOURCE(name) ".incbin \"src/format/flame/page/" name "\"\n"
/* The assembler joins the sources into one string. The Makefile knows that they are read. */
#define EMBED(symbol, sources)                                                          \
	__asm__(".pushsection .rodata\n" #symbol ":\n" sources ".byte 0\n.popsection"); \
	extern const char(symbol)[] __attribute__((visibility("hidden")))

EMBED(html_page, SOURCE("page.html"));
EMBED(html_style, SOURCE("page.css"));
/* clang-format off */
EMBED(html_script,
      SOURCE("profile.js")
      SOURCE("moments.js")
      SOURCE("tree.js")
      SOURCE("text.js")
      SOURCE("colours.js")
      SOURCE("names.js")
      SOURCE("noise.js")
      SOURCE("pattern.js")
      SOURCE("search.js")
      SOURCE("hiding.js")
      SOURCE("view.js")
      SOURCE("selection.js")
      SOURCE("graph.js")
      SOURCE("table.js")
      SOURCE("panels.js")
      SOURCE("charts.js")
      SOURCE("timeline.js")
      SOURCE("tooltip.js")
      SOURCE("export.js")
      SOURCE("controls.js")
      SOURCE("pointer.js")
      SOURCE("keys.js")
      SOURCE("main.js"));
/* clang-format on */

/* Writes the page from there up to the slot, and returns what follows the slot. */
static const char *write_up_to(const char *page, const char *slot, FILE *out)
{
	const char *found = strstr(page, slot);

	fwrite(page, 1, (size_t)(found - page), out);
	return found + strlen(slot);
}

void html_write(const struct profile *profile, FILE *out)
{
	const char *rest = write_up_to(html_page, "/* STYLE */", out);

	fputs(html_style, out);
	rest = write_up_to(rest, "/* DATA */", out);
	html_data_write(profile, out);
	rest = write_up_to(rest, "/* SCRIPT */", out);
	fputs(html_script, out);
	fputs(rest, out);
}
