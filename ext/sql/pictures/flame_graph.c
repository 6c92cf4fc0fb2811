// flame_graph(folded, value [, baseline_value]): an SVG flame graph, with zoom and search.
#include "sql/pictures/svg.h"

enum { ROW_HEIGHT = 17, TOP = 30, BOTTOM = 24, NARROWEST_IN_MILLIONTHS = 100 };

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
    bool is_differential;
};

static const char style[] = "<style>text{font:12px sans-serif;fill:#111}#flames svg,#search,#reset{cursor:pointer}"
                            "#flames rect{stroke:#fff;stroke-width:1}#flames .found rect{fill:#c77dff}</style>\n";

// Names reach the script only as the text of elements.
static const char script[] =
    "<script><![CDATA[\n"
    "const byId = id => document.getElementById(id);\n"
    "const flames = [...byId('flames').children].map(node => ({node, name: node.lastChild.textContent,\n"
    "    x: parseFloat(node.getAttribute('x')), width: parseFloat(node.getAttribute('width'))}));\n"
    "function zoom(to) {\n"
    "    for (const flame of flames) {\n"
    "        const left = Math.max(flame.x, to.x), right = Math.min(flame.x + flame.width, to.x + to.width);\n"
    "        flame.node.setAttribute('x', (left - to.x) * 100 / to.width + '%');\n"
    "        flame.node.setAttribute('width', (right - left > 1e-3 ? right - left : 0) * 100 / to.width + '%');\n"
    "    }\n"
    "}\n"
    "function search(text) {\n"
    "    let share = 0, end = 0;\n"
    "    for (const flame of [...flames].sort((a, b) => a.x - b.x)) {\n"
    "        if (!flame.node.classList.toggle('found', !!text && flame.name.includes(text))) continue;\n"
    "        share += Math.max(0, flame.x + flame.width - Math.max(end, flame.x));\n"
    "        end = Math.max(end, flame.x + flame.width);\n"
    "    }\n"
    "    byId('search').textContent = text ? `${text}: ${share.toFixed(2)}%` : 'Search';\n"
    "}\n"
    "for (const flame of flames) {\n"
    "    flame.node.onclick = () => zoom(flame);\n"
    "    flame.node.onmouseover = () => byId('details').textContent = flame.node.firstChild.textContent;\n"
    "}\n"
    "byId('reset').onclick = () => zoom({x: 0, width: 100});\n"
    "byId('search').onclick = () => search(prompt('Functions that contain'));\n"
    "]]></script>\n";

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

void flame_graph_step(sqlite3_context *context, int count, sqlite3_value **values)
{
    struct flame_graph *graph = sqlite3_aggregate_context(context, sizeof *graph);
    const char *folded = (const char *)sqlite3_value_text(values[0]);
    const double sums[2] = {sqlite3_value_double(values[1]), count > 2 ? sqlite3_value_double(values[2]) : 0};
    if (!(sums[0] >= 0 && sums[0] < 1e100 && sums[1] >= 0 && sums[1] < 1e100)) {
        sqlite3_result_error(context, "flame_graph needs values that are not negative", -1);
        return;
    }
    size_t flame = graph && folded ? add_to_flame(graph, 0, "all", strlen("all"), sums) : 0;
    for (size_t size; flame && *folded; folded += size + (folded[size] == ';'))
        flame = add_to_flame(graph, flame, folded, size = strcspn(folded, ";"), sums);
    if (graph)
        graph->is_differential = count > 2;
    if (!graph || memory_failed())
        sqlite3_result_error_nomem(context);
    memory_clear_failure();
}

static int compare_flames(const void *a, const void *b)
{
    const struct flame *first = *(struct flame *const *)a, *second = *(struct flame *const *)b;
    return first->depth != second->depth ? COMPARE(first->depth, second->depth)
                                         : strcmp(first->key.name, second->key.name);
}

// Red for what grew and blue for what shrank; otherwise a warm colour that each name keeps.
static void add_colour(struct text *svg, const struct flame *flame, bool is_differential)
{
    uint64_t hash = hash_text(flame->key.name, 0);
    double larger = flame->value > flame->baseline ? flame->value : flame->baseline;
    double change = (flame->value - flame->baseline) / larger;
    if (is_differential)
        text_format(svg, "hsl(%d,80%%,%d%%)", change > 0 ? 5 : 215, (int)(92 - 32 * (change > 0 ? change : -change)));
    else
        text_format(svg, "hsl(%d,85%%,%d%%)", (int)(10 + hash % 40), (int)(62 + (hash >> 8) % 12));
}

// printf would write the decimal comma of the host's locale.
static void add_numbers(struct text *svg, const char *format, double first, double second)
{
    char text[256];
    text_add(svg, sqlite3_snprintf(sizeof text, text, format, first, second));
}

static void draw_flame(struct text *svg, const struct flame_graph *graph, const struct flame *flame, size_t deepest)
{
    double total = graph->flames.items[0].value;
    add_numbers(svg, "<svg x=\"%.4f%%\" width=\"%.4f%%\"", 100 * flame->start / total, 100 * flame->value / total);
    text_format(svg, " y=\"%zu\" height=\"%d\"><title>", TOP + (deepest - flame->depth) * ROW_HEIGHT, ROW_HEIGHT);
    svg_add_text(svg, flame->key.name);
    add_numbers(svg, " (%.15g, %.2f%%", flame->value, 100 * flame->value / total);
    if (graph->is_differential)
        add_numbers(svg, "; was %.15g, %+.15g", flame->baseline, flame->value - flame->baseline);
    text_add(svg, ")</title><rect width=\"100%\" height=\"100%\" fill=\"");
    add_colour(svg, flame, graph->is_differential);
    text_add(svg, "\"/><text x=\"4\" y=\"13\">");
    svg_add_text(svg, flame->key.name);
    text_add(svg, "</text></svg>\n");
}

static void draw(struct text *svg, struct flame_graph *graph)
{
    LOCAL_VECTOR(struct flame *, shown);
    vector_each (flame, &graph->flames)
        if (flame->value * 1e6 >= graph->flames.items[0].value * NARROWEST_IN_MILLIONTHS && flame->value > 0)
            (void)vector_push(&shown, flame);
    vector_sort(&shown, compare_flames);
    size_t deepest = shown.count ? (*vector_last(&shown))->depth : 0,
           height = TOP + (deepest + 1) * ROW_HEIGHT + BOTTOM;
    text_format(svg,
                "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"100%%\" height=\"%zu\">\n%s"
                "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n<text id=\"reset\" x=\"4\" y=\"18\">Reset "
                "zoom</text>\n"
                "<text x=\"50%%\" y=\"18\" text-anchor=\"middle\">%s</text>\n"
                "<text id=\"search\" x=\"99%%\" y=\"18\" text-anchor=\"end\">Search</text>\n"
                "<text id=\"details\" x=\"4\" y=\"%zu\"/>\n<g id=\"flames\">\n",
                height, style, graph->is_differential ? "Against the baseline: red grew, blue shrank" : "Flame graph",
                height - 7);
    vector_each (item, &shown) {
        struct flame *flame = *item, *parent = flame->key.parent ? &graph->flames.items[flame->key.parent - 1] : NULL;
        if (parent) {
            flame->start = flame->next_start = parent->next_start;
            parent->next_start += flame->value;
        }
        draw_flame(svg, graph, flame, deepest);
    }
    text_format(svg, "</g>\n%s</svg>\n", script);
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
