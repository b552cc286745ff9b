#include "format/flame/svg.h"

#include <string.h>

#include "base/utf8.h"
#include "format/flame/svg_colours.h"
#include "format/flame/svg_layout.h"
#include "format/view/empty_heap.h"
#include "format/view/figures.h"

/* In pixels. */
#define PAGE_WIDTH 1200
#define MARGIN 12
#define GRAPH_WIDTH (PAGE_WIDTH - 2 * MARGIN)
#define HEADER_HEIGHT 84
#define ROW_HEIGHT 17
#define COLUMN_WIDTH 6.7 /* of a character in the frames' font */
#define PADDING 3

#define FEWEST_COLUMNS 4

struct graph {
	const struct profile_info *info;
	struct call_tree tree;
	struct svg_layout layout;
	struct frame_tally all;
	const char *emptiness; /* why there is nothing to draw, or NULL */
	FILE *out;
};

/* text is printable UTF-8, all of which XML allows. It never goes into an attribute. */
static void write_escaped(const char *text, size_t len, FILE *out)
{
	for (const char *at = text; at < text + len; at++) {
		if (*at == '<')
			fputs("&lt;", out);
		else if (*at == '>')
			fputs("&gt;", out);
		else if (*at == '&')
			fputs("&amp;", out);
		else
			fputc(*at, out);
	}
}

static void write_text(const char *text, FILE *out)
{
	write_escaped(text, strlen(text), out);
}

/* How many bytes of text fit. Characters of three bytes or more are taken to be wide. */
static size_t fit(const char *text, size_t len, size_t columns)
{
	size_t bytes = 0;

	while (bytes < len) {
		size_t char_len = utf8_char_len(text + bytes, len - bytes);
		size_t width = char_len < 3 ? 1 : 2;

		if (width > columns)
			break;
		columns -= width;
		bytes += MAX(char_len, 1);
	}
	return bytes;
}

static void write_shortened(const char *text, size_t columns, FILE *out)
{
	size_t len = strlen(text);
	bool is_cut = fit(text, len, columns) < len;

	write_escaped(text, is_cut ? fit(text, len, columns - 1) : len, out);
	if (is_cut)
		fputs("&#8230;", out);
}

static void write_amount(const struct graph *graph, const char *which, uint64_t before,
			 uint64_t after)
{
	const struct profile_info *info = graph->info;
	uint64_t sum = graph->all.total;

	fprintf(graph->out, "\n%s: ", which);
	if (info->is_diff)
		fprintf(graph->out, "%s to ", figure_count(info, before).text);
	fputs(figure_count(info, after).text, graph->out);
	if (!quantity_has_waits(info->counted.quantity)) {
		fputc(' ', graph->out);
		write_text(figure_unit_of(info, after).text, graph->out);
	}
	fputs(" (", graph->out);
	write_text((info->is_diff ? figure_whole_growth(info, before, after)
				  : figure_share(after, sum))
			   .text,
		   graph->out);
	fputc(')', graph->out);
}

static void write_own_amounts(const struct graph *graph, const struct frame_tally *tally)
{
	write_amount(graph, "total", tally->total_before, tally->total);
	write_amount(graph, "self", tally->self_before, tally->self);
	if (graph->info->counted.quantity == QUANTITY_WALL_TIME && !graph->info->is_diff) {
		write_amount(graph, "on CPU", 0, tally->total - tally->off_cpu);
		write_amount(graph, "off CPU", 0, tally->off_cpu);
	}
}

static void write_box(double x, size_t y, double width, size_t height, uint32_t colour, FILE *out)
{
	fprintf(out, "<rect x='%.2f' y='%zu' width='%.2f' height='%zu' fill='#%06x'/>", x, y, width,
		height, colour);
}

/* A frame that both ran and waited fills from below with its share of waiting. */
static void write_boxes(const struct graph *graph, struct caption caption,
			const struct frame_tally *tally, double x, size_t y, double width)
{
	const size_t height = ROW_HEIGHT - 1;
	double share = (double)tally->off_cpu / (double)MAX(tally->total, 1);
	size_t waiting = (size_t)(2 * share * (double)height + 1) / 2;

	if (graph->info->is_diff) {
		write_box(x, y, width, height, svg_colour_of_change(tally), graph->out);
		return;
	}
	if (waiting < height)
		write_box(x, y, width, height - waiting, svg_colour_of_caption(caption),
			  graph->out);
	if (waiting)
		write_box(x, y + height - waiting, width, waiting, svg_colour_of_wait(caption),
			  graph->out);
}

static void write_frame(void *context, struct svg_place place)
{
	const struct graph *graph = context;
	struct caption caption = call_tree_caption(&graph->tree, place.node);
	struct frame_tally tally = call_tree_tally(&graph->tree, place.node);
	bool is_of_waker = call_tree_is_of_waker(&graph->tree, place.node);
	double x = MARGIN + place.x, width = place.width;
	size_t y = HEADER_HEIGHT + (graph->layout.rows - 1 - place.node.depth) * ROW_HEIGHT;
	double columns = (width - 2 * PADDING) / COLUMN_WIDTH;
	double gap = width > 3 ? 0.7 : 0;
	FILE *out = graph->out;

	if (graph->info->shows_callers) {
		tally.self = place.node.depth == 1 ? tally.total : 0;
		tally.self_before = place.node.depth == 1 ? tally.total_before : 0;
	}
	frame_tally_ignore_rounding(&tally, graph->info);
	fputs("<g><title>", out);
	write_text(caption.text, out);
	fputs(frame_styles[caption.kind].suffix, out);
	if (is_of_waker)
		write_amount(graph, "waits that it ended", tally.total_before, tally.total);
	else
		write_own_amounts(graph, &tally);
	fputs("</title>", out);
	if (is_of_waker && !graph->info->is_diff)
		write_box(x, y, width - gap, ROW_HEIGHT - 1, svg_colour_of_waker(caption), out);
	else
		write_boxes(graph, caption, &tally, x, y, width - gap);
	if (columns >= FEWEST_COLUMNS) {
		fprintf(out, "<text x='%.2f' y='%zu'>", x + PADDING, y + 12);
		write_shortened(caption.text, (size_t)columns, out);
		fputs("</text>", out);
	}
	fputs("</g>\n", out);
}

static void write_legend(const struct graph *graph)
{
	struct legend_entry entries[SVG_LEGEND_ENTRIES];
	size_t count = svg_legend(graph->info, &graph->tree, entries);
	size_t x = MARGIN;
	FILE *out = graph->out;

	for (size_t i = 0; i < count; i++) {
		fprintf(out, "<rect x='%zu' y='58' width='11' height='11' rx='2' fill='#%06x'/>", x,
			entries[i].colour);
		fprintf(out, "<text x='%zu' y='68'>%s</text>\n", x + 16, entries[i].text);
		x += 34 + 7 * strlen(entries[i].text);
	}
	fprintf(out, "<text x='%d' y='68' text-anchor='end'>", PAGE_WIDTH - MARGIN);
	if (graph->info->is_diff)
		fprintf(out, "Width is %s after; for what is gone, %s before. ",
			figure_measure(graph->info), figure_measure(graph->info));
	if (graph->layout.left_out)
		fprintf(out, "Frames too narrow to draw: %zu.", graph->layout.left_out);
	fputs("</text>\n", out);
}

static void write_header(const struct graph *graph)
{
	const struct profile_info *info = graph->info;
	const struct frame_tally *all = &graph->all;
	const char *usual_title = info->is_diff ? "Differential flame graph" : "Flame graph";
	AUTO(free) char *title = figures_title(info, usual_title);
	AUTO(free) char *facts = figures_describe(info, all->total_before, all->total);
	size_t height = HEADER_HEIGHT + graph->layout.rows * ROW_HEIGHT + MARGIN;
	FILE *out = graph->out;

	fprintf(out,
		"<?xml version='1.0' encoding='UTF-8'?>\n"
		"<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%zu'"
		" viewBox='0 0 %d %zu'>\n<title>",
		PAGE_WIDTH, height, PAGE_WIDTH, height);
	write_text(title, out);
	fprintf(out,
		"</title>\n<style>#frames g:hover rect { stroke: #1a1a1a }</style>\n"
		"<rect width='100%%' height='100%%' fill='#fff'/>\n"
		"<g font-family='system-ui, sans-serif' font-size='12' fill='#636b78'>\n"
		"<text x='%d' y='27' font-size='18' font-weight='bold' fill='#1d2129'>",
		MARGIN);
	write_text(title, out);
	fprintf(out, "</text>\n<text x='%d' y='47'>", MARGIN);
	write_text(facts, out);
	if (graph->emptiness)
		fprintf(out, "</text>\n<text x='%d' y='68'>%s", MARGIN, graph->emptiness);
	fputs("</text>\n", out);
	if (!graph->emptiness)
		write_legend(graph);
	fputs("</g>\n", out);
}

void svg_write(const struct profile *profile, FILE *out)
{
	AUTO(free) char *emptiness = empty_heap_explain(profile);
	struct graph graph = { .info = profile_info(profile), .emptiness = emptiness, .out = out };

	call_tree_init(&graph.tree, profile);
	svg_layout_init(&graph.layout, &graph.tree, GRAPH_WIDTH);
	graph.all = call_tree_tally(&graph.tree, call_tree_root(&graph.tree));

	write_header(&graph);
	fputs("<g id='frames' font-family='Menlo, Consolas, DejaVu Sans Mono, monospace'"
	      " font-size='11' fill='#1a1a1a'>\n",
	      out);
	svg_layout_for_each(&graph.layout, write_frame, &graph);
	fputs("</g>\n</svg>\n", out);

	svg_layout_done(&graph.layout);
	call_tree_done(&graph.tree);
}
