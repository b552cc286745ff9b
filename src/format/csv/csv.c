#include "format/csv/csv.h"

#include <inttypes.h>
#include <string.h>

#include "format/collapsed/count.h"
#include "format/view/figures.h"
#include "format/view/function_totals.h"
#include "format/view/noise.h"

/* A spreadsheet takes the first for a formula, and the second for a number, a date or a truth. */
static bool would_be_changed(const char *text)
{
	const char *start = text + strspn(text, " ");

	return (*start && strchr("=+-@'", *start)) ||
	       (strpbrk(text, "0123456789") && !text[strspn(text, "0123456789 .,:/-+eE%$()")]) ||
	       strcasecmp(text, "true") == 0 || strcasecmp(text, "false") == 0;
}

static void write_text(const char *text, FILE *out)
{
	fputs(would_be_changed(text) ? "\"'" : "\"", out);
	for (; *text; text++) {
		if (*text == '"')
			putc('"', out);
		putc(*text, out);
	}
	putc('"', out);
}

static void write_count(const struct profile_info *info, uint64_t count, FILE *out)
{
	char text[COLLAPSED_COUNT_BYTES];

	fprintf(out, ",%s", collapsed_count_format(count, info->decimals, text));
}

static void write_row(const struct profile_info *info, const struct function_total *function,
		      bool has_waits, FILE *out)
{
	const struct frame_tally *tally = &function->tally;

	write_text(function->name, out);
	fprintf(out, ",%s,", frame_styles[function->kind].label);
	write_text(figure_bare_unit(info).text, out);
	write_count(info, tally->self, out);
	write_count(info, tally->total, out);
	if (info->is_diff) {
		write_count(info, tally->self_before, out);
		write_count(info, tally->total_before, out);
		fprintf(out, ",%s",
			!noise_is_known(info)					  ? ""
			: noise_explains(info, tally->total_before, tally->total) ? "yes"
										  : "no");
	} else if (info->counted.quantity == QUANTITY_WALL_TIME) {
		write_count(info, tally->off_cpu, out);
	}
	if (has_waits)
		fprintf(out, ",%" PRIu64 ",%" PRIu64, function->waits.count,
			function->waits.longest_us);
	putc('\n', out);
}

void csv_write(const struct profile *profile, FILE *out)
{
	const struct profile_info *info = profile_info(profile);
	struct function_totals totals;

	function_totals_init(&totals, profile);
	function_totals_sort(&totals, BY_SELF);
	fputs("function,kind,unit,self,total", out);
	if (info->is_diff)
		fputs(",self_before,total_before,is_noise", out);
	else if (info->counted.quantity == QUANTITY_WALL_TIME)
		fputs(",off_cpu", out);
	fputs(totals.waits.longest_us ? ",waits,longest_wait\n" : "\n", out);
	vector_for_each(function, &totals.functions) {
		if (function->tally.total || function->tally.total_before)
			write_row(info, function, totals.waits.longest_us, out);
	}
	function_totals_done(&totals);
}
