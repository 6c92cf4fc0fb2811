// flame_graph(folded, value [, baseline_value [, title]]): an SVG flame graph, with zoom and search. The root is at
// the top, so that however deep a few stacks are, the first screen shows where the time goes.
#include "base/short_name.h"
#include "sql/pictures/svg.h"

enum { ROW_HEIGHT = 17, TOP = 46, BOTTOM = 6, NARROWEST_IN_MILLIONTHS = 100, LONGEST_LABEL = 60 };
enum { FOLDED, VALUE, BASELINE, TITLE };

struct flame {
    struct flame_key {
        uint64_t parent; // counted from 1
        const char *name;
    } key;
    double value, baseline, start, next_start;
    size_t depth;
};
ASSERT_KEY(struct flame_key, parent, name);

struct flame_graph {
    MAP(struct flame) flames; // the first is the root
    struct pool names;
    const char *title;
    bool is_differential;
};

static const char script[] = {
#include "flame_graph.js.inc"
};

static size_t add_to_flame(struct flame_graph *graph, size_t parent, const char *name, size_t size,
                           const double sums[2])
{
    struct flame_key key = {parent, pool_intern(&graph->names, name, size)};
    struct flame *flame = key.name ? map_put(&graph->flames, &key) : NULL;
    if (!flame)
        return 0;
    flame->value += sums[0];
    flame->baseline += sums[1];
    flame->depth = parent ? graph->flames.items[parent - 1].depth + 1 : 0;
    return flame - graph->flames.items + 1;
}

static void add_stack(struct flame_graph *graph, const char *folded, const double sums[2])
{
    size_t flame = add_to_flame(graph, 0, "all", strlen("all"), sums);
    while (flame && *folded) {
        size_t size = strcspn(folded, ";");
        flame = add_to_flame(graph, flame, folded, size, sums);
        folded += size + (folded[size] == ';');
    }
}

void flame_graph_step(sqlite3_context *context, int count, sqlite3_value **values)
{
    struct flame_graph *graph = sqlite3_aggregate_context(context, sizeof *graph);
    if (!graph) {
        sqlite3_result_error_nomem(context);
        return;
    }
    bool has_baseline = count > BASELINE && sqlite3_value_type(values[BASELINE]) != SQLITE_NULL;
    const double sums[2] = {sqlite3_value_double(values[VALUE]),
                            has_baseline ? sqlite3_value_double(values[BASELINE]) : 0};
    if (!(sums[0] >= 0 && sums[0] < 1e100 && sums[1] >= 0 && sums[1] < 1e100)) {
        sqlite3_result_error(context, "flame_graph needs values that are not negative", -1);
        return;
    }
    graph->is_differential |= has_baseline;
    if (count > TITLE && !graph->title)
        graph->title = pool_printable(&graph->names, (const char *)sqlite3_value_text(values[TITLE]));
    const char *folded = (const char *)sqlite3_value_text(values[FOLDED]);
    if (folded)
        add_stack(graph, folded, sums);
    if (memory_failed())
        sqlite3_result_error_nomem(context);
    memory_clear_failure();
}

static int compare_flames(const void *a, const void *b)
{
    const struct flame *first = *(struct flame *const *)a, *second = *(struct flame *const *)b;
    return first->depth != second->depth ? COMPARE(first->depth, second->depth)
                                         : strcmp(first->key.name, second->key.name);
}

// Red for what grew and blue for what shrank; otherwise a warm colour that each name keeps, or grey for `[a frame
// with no function]`.
static void add_colour(struct text *svg, const struct flame *flame, bool is_differential)
{
    uint64_t hash = hash_text(flame->key.name, 0);
    double larger = flame->value > flame->baseline ? flame->value : flame->baseline;
    double change = (flame->value - flame->baseline) / larger;
    if (is_differential)
        text_format(svg, "hsl(%d,80%%,%d%%)", change > 0 ? 5 : 215, (int)(92 - 32 * (change > 0 ? change : -change)));
    else if (flame->key.name[0] == '[')
        text_add(svg, "hsl(0,0%,82%)");
    else
        text_format(svg, "hsl(%d,88%%,%d%%)", (int)(14 + hash % 36), (int)(66 + (hash >> 8) % 12));
}

// printf would write the decimal comma of the host's locale.
static void add_numbers(struct text *svg, const char *format, double first, double second)
{
    char text[256];
    text_add(svg, sqlite3_snprintf(sizeof text, text, format, first, second));
}

static void draw_flame(struct text *svg, const struct flame_graph *graph, const struct flame *flame)
{
    double total = graph->flames.items[0].value;
    add_numbers(svg, "<svg x=\"%.4f%%\" width=\"%.4f%%\"", 100 * flame->start / total, 100 * flame->value / total);
    text_format(svg, " y=\"%zu\" height=\"%d\"><title>", TOP + flame->depth * ROW_HEIGHT, ROW_HEIGHT);
    svg_add_text(svg, flame->key.name);
    add_numbers(svg, " (%.15g, %.2f%%", flame->value, 100 * flame->value / total);
    if (graph->is_differential)
        add_numbers(svg, "; was %.15g, %+.15g", flame->baseline, flame->value - flame->baseline);
    text_add(svg, ")</title><rect width=\"100%\" height=\"100%\" fill=\"");
    add_colour(svg, flame, graph->is_differential);
    text_add(svg, "\"/><text x=\"3\" y=\"12\" stroke=\"none\">");
    LOCAL_TEXT(label);
    short_name(flame->key.name, LONGEST_LABEL, &label);
    svg_add_text(svg, text_string(&label));
    text_add(svg, "</text></svg>\n");
}

// There is no style sheet, so that a page which forbids inline styles can show the picture.
static void draw_heading(struct text *svg, const struct flame_graph *graph, size_t height)
{
    text_format(svg,
                "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"100%%\" height=\"%zu\" font-family=\"sans-serif\" "
                "font-size=\"12\" fill=\"#111\">\n<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
                "<text x=\"4\" y=\"18\" font-size=\"14\" font-weight=\"bold\">",
                height);
    svg_add_text(svg, graph->title ? graph->title : "Flame graph");
    text_add(svg, graph->is_differential ? ", against the baseline: red grew, blue shrank</text>\n" : "</text>\n");
    text_add(svg, "<text id=\"reset\" x=\"4\" y=\"38\" fill=\"#0b57d0\" cursor=\"pointer\">Reset zoom</text>\n"
                  "<text id=\"search\" x=\"100\" y=\"38\" fill=\"#0b57d0\" cursor=\"pointer\">Search</text>\n");
}

static void draw(struct text *svg, struct flame_graph *graph)
{
    LOCAL_VECTOR(struct flame *, shown);
    vector_each (flame, &graph->flames)
        if (flame->value * 1e6 >= graph->flames.items[0].value * NARROWEST_IN_MILLIONTHS && flame->value > 0)
            (void)vector_push(&shown, flame);
    vector_sort(&shown, compare_flames);
    size_t rows = shown.count ? (*vector_last(&shown))->depth + 1 : 0;
    draw_heading(svg, graph, TOP + rows * ROW_HEIGHT + BOTTOM);
    text_add(svg, "<g id=\"flames\" font-family=\"monospace\" font-size=\"11\" stroke=\"#fff\" cursor=\"pointer\">\n");
    vector_each (item, &shown) {
        struct flame *flame = *item, *parent = flame->key.parent ? &graph->flames.items[flame->key.parent - 1] : NULL;
        if (parent) {
            flame->start = flame->next_start = parent->next_start;
            parent->next_start += flame->value;
        }
        draw_flame(svg, graph, flame);
    }
    text_format(svg, "</g>\n<script><![CDATA[\n%swireFlameGraph(document.documentElement);\n]]></script>\n</svg>\n",
                script);
}

void flame_graph_finish(sqlite3_context *context)
{
    struct flame_graph *graph = sqlite3_aggregate_context(context, 0);
    if (!graph)
        return;
    LOCAL_TEXT(svg);
    draw(&svg, graph);
    svg_return(context, &svg);
    map_free(&graph->flames);
    pool_free(&graph->names);
}
