// layout_svg(type, field, type_offset, field_size, loads, stores, cacheline_size): each type as a heat map with a row
// for each cache line, loads on the left and stores on the right.
#include "sql/pictures/svg.h"
#include "types/advice.h"

#include <inttypes.h>

enum { MARGIN = 70, PANEL_WIDTH = 640, GAP = 30, ROW_HEIGHT = 34, HEADING_HEIGHT = 52, SKIP_HEIGHT = 18 };
// A larger type shows only the lines where sampled members begin.
enum { MOST_LINES_IN_FULL = 16, MOST_LINES_OF_MEMBER = 4, MOST_NAMED = 6, LARGEST_LINE = 4096 };
enum { TYPE, FIELD, OFFSET, SIZE, LOADS, STORES, LINE_SIZE };

struct box {
    struct box_key {
        const char *type, *field;
        int64_t offset;
    } key;
    size_t type_rank; // types are drawn in the order of their first rows
    int64_t size, line_size;
    double counts[2]; // loads and stores
};
ASSERT_KEY(struct box_key, type, field, offset);

struct layout_picture {
    MAP(struct box) boxes;
    pointer_map types;
    struct pool names;
};

static const char *name_of(struct layout_picture *picture, sqlite3_value *value)
{
    return pool_printable(&picture->names, (const char *)sqlite3_value_text(value));
}

static void add_box(struct layout_picture *picture, sqlite3_value **values)
{
    struct box_key key = {name_of(picture, values[TYPE]), name_of(picture, values[FIELD]),
                          sqlite3_value_int64(values[OFFSET])};
    uint64_t type = (uintptr_t)key.type;
    struct pointer_entry *entry = key.type && key.field ? map_put(&picture->types, &type) : NULL;
    struct box *box = entry ? map_put(&picture->boxes, &key) : NULL;
    if (!box)
        return;
    box->type_rank = entry - picture->types.items;

    box->size = sqlite3_value_int(values[SIZE]) > 0 ? sqlite3_value_int(values[SIZE]) : 1;
    box->line_size = sqlite3_value_int64(values[LINE_SIZE]);
    for (int panel = 0; panel < 2; panel++)
        if (sqlite3_value_int64(values[LOADS + panel]) > 0)
            box->counts[panel] += (double)sqlite3_value_int64(values[LOADS + panel]);
}

void layout_picture_step(sqlite3_context *context, int count, sqlite3_value **values)
{
    (void)count;
    int64_t offset = sqlite3_value_int64(values[OFFSET]), line_size = sqlite3_value_int64(values[LINE_SIZE]);
    if (offset < 0 || offset > INT64_MAX / 2 || line_size < 1 || line_size > LARGEST_LINE) {
        sqlite3_result_error(context, "layout_svg needs an offset of at least 0 and a line size from 1 to 4096", -1);
        return;
    }
    struct layout_picture *picture = sqlite3_aggregate_context(context, sizeof *picture);
    if (picture)
        add_box(picture, values);
    if (!picture || memory_failed())
        sqlite3_result_error_nomem(context);
    memory_clear_failure();
}

static bool is_sampled(const struct box *box)
{
    return box->counts[0] + box->counts[1] > 0;
}

// Members overlap in unions and within their parents, so the sampled and the small are drawn last.
static int compare_boxes(const void *a, const void *b)
{
    const struct box *first = a, *second = b;
    int order = COMPARE(first->type_rank, second->type_rank);
    order = order ? order : COMPARE(is_sampled(first), is_sampled(second));
    order = order ? order : COMPARE(second->size, first->size);
    order = order ? order : COMPARE(first->key.offset, second->key.offset);
    return order ? order : strcmp(first->key.field, second->key.field);
}

// The boxes of one type.
struct drawing {
    struct text *svg;
    const struct box *first, *end;
    int64_t line_size, y;
    double most[2], totals[2];
};

static bool shares_place(const struct box *a, const struct box *b)
{
    return a->key.offset == b->key.offset && a->size == b->size && is_sampled(a) && is_sampled(b);
}

static void draw_box(const struct drawing *drawing, const struct box *box, int64_t line, int panel)
{
    int64_t size = drawing->line_size, from = box->key.offset - line * size, to = from + box->size;
    if (to <= 0 || from >= size)
        return;
    // Sampled members of one place, such as bit-fields, share its height.
    int64_t above = 0, below = 0;
    while (above < ROW_HEIGHT && box - above > drawing->first && shares_place(box, box - above - 1))
        above++;
    while (below < ROW_HEIGHT && box + below + 1 < drawing->end && shares_place(box, box + below + 1))
        below++;
    int64_t left = (from < 0 ? 0 : from) * PANEL_WIDTH / size, right = (to > size ? size : to) * PANEL_WIDTH / size;
    int64_t height = (ROW_HEIGHT - 2) / (above + below + 1);
    double count = box->counts[panel];
    int lightness = count > 0 ? (int)(88 - 33 * count / drawing->most[panel]) : 95;
    text_format(drawing->svg,
                "<svg x=\"%" PRId64 "\" y=\"%" PRId64 "\" width=\"%" PRId64 "\" height=\"%" PRId64 "\"><title>",
                MARGIN + panel * (PANEL_WIDTH + GAP) + left, drawing->y + above * height, right - left, height);
    svg_add_text(drawing->svg, box->key.field);
    text_format(
        drawing->svg,
        ": offset %" PRId64 ", size %" PRId64 ", %.0f loads, %.0f stores</title>"
        "<rect width=\"100%%\" height=\"100%%\" fill=\"hsl(%d,%d%%,%d%%)\" stroke=\"#888\"/><text x=\"3\" y=\"13\">",
        box->key.offset, box->size, box->counts[0], box->counts[1], panel ? 8 : 210, count > 0 ? 90 : 0, lightness);
    svg_add_text(drawing->svg, box->key.field);
    text_add(drawing->svg, "</text>");
    if (count > 0)
        text_format(drawing->svg, "<text x=\"3\" y=\"27\">%.0f</text>", count);
    text_add(drawing->svg, "</svg>\n");
}

// Most boxes are too narrow for their names, so the busiest are spelled out below the line.
static void draw_caption(const struct drawing *drawing, int64_t line, int panel)
{
    const struct box *named[MOST_NAMED] = {0};
    for (const struct box *box = drawing->first; box < drawing->end; box++) {
        const struct box *held = box->key.offset / drawing->line_size == line && box->counts[panel] > 0 ? box : NULL;
        for (size_t i = 0; held && i < MOST_NAMED; i++)
            if (!named[i] || held->counts[panel] > named[i]->counts[panel]) {
                const struct box *displaced = named[i];
                named[i] = held;
                held = displaced;
            }
    }
    text_format(drawing->svg, "<svg x=\"%d\" y=\"%" PRId64 "\" width=\"%d\" height=\"%d\"><text y=\"10\">",
                MARGIN + panel * (PANEL_WIDTH + GAP), drawing->y + ROW_HEIGHT, PANEL_WIDTH, SKIP_HEIGHT);
    for (size_t i = 0; i < MOST_NAMED && named[i]; i++) {
        text_add(drawing->svg, i ? ", " : "");
        svg_add_text(drawing->svg, named[i]->key.field);
        text_format(drawing->svg, " %.0f", named[i]->counts[panel]);
    }
    text_add(drawing->svg, "</text></svg>\n");
}

static void draw_line(struct drawing *drawing, int64_t line)
{
    text_format(drawing->svg, "<text x=\"4\" y=\"%" PRId64 "\">line %" PRId64 "</text>\n", drawing->y + 20, line);
    for (int panel = 0; panel < 2; panel++) {
        for (const struct box *box = drawing->first; box < drawing->end; box++)
            draw_box(drawing, box, line, panel);
        draw_caption(drawing, line, panel);
    }
    drawing->y += ROW_HEIGHT + SKIP_HEIGHT;
}

static void draw_skipped(struct drawing *drawing, int64_t count)
{
    if (count <= 0)
        return;
    text_format(drawing->svg, "<text x=\"%d\" y=\"%" PRId64 "\" fill=\"#666\">%" PRId64 " more line%s</text>\n", MARGIN,
                drawing->y + 12, count, count > 1 ? "s" : "");
    drawing->y += SKIP_HEIGHT;
}

static void draw_heading(struct drawing *drawing)
{
    text_format(drawing->svg, "<text x=\"4\" y=\"%" PRId64 "\" font-size=\"15\" font-weight=\"bold\">",
                drawing->y + 26);
    svg_add_text(drawing->svg, drawing->first->key.type);
    text_add(drawing->svg, "</text>\n");
    for (int panel = 0; panel < 2; panel++)
        text_format(drawing->svg, "<text x=\"%d\" y=\"%" PRId64 "\">%.0f %s</text>\n",
                    MARGIN + panel * (PANEL_WIDTH + GAP), drawing->y + 45, drawing->totals[panel],
                    panel ? "stores" : "loads");
    drawing->y += HEADING_HEIGHT;
}

static void draw_too_few(struct drawing *drawing)
{
    text_format(drawing->svg,
                "<text x=\"%d\" y=\"%" PRId64 "\" fill=\"#666\">too few samples for a heat map; record for longer, to "
                "get %d</text>\n",
                MARGIN, drawing->y + 12, LEAST_SAMPLES);
    drawing->y += SKIP_HEIGHT;
}

static void draw_type(struct drawing *drawing)
{
    LOCAL_VECTOR(uint64_t, lines);
    int64_t size = drawing->line_size, line_count = 0, next = 0;
    for (const struct box *box = drawing->first; box < drawing->end; box++) {
        int64_t first = box->key.offset / size, end = (box->key.offset + box->size - 1) / size + 1;
        line_count = end > line_count ? end : line_count;
        for (int64_t line = first; is_sampled(box) && line < end && line < first + MOST_LINES_OF_MEMBER; line++)
            (void)vector_push(&lines, line);
        for (int panel = 0; panel < 2; panel++) {
            drawing->totals[panel] += box->counts[panel];
            drawing->most[panel] =
                box->counts[panel] > drawing->most[panel] ? box->counts[panel] : drawing->most[panel];
        }
    }
    for (int64_t line = 0; line_count <= MOST_LINES_IN_FULL && line < line_count; line++)
        (void)vector_push(&lines, line);
    numbers_sort(&lines);
    draw_heading(drawing);
    if (drawing->totals[0] + drawing->totals[1] < LEAST_SAMPLES) {
        draw_too_few(drawing);
        return;
    }
    vector_each (line, &lines) {
        if ((int64_t)*line < next)
            continue;
        draw_skipped(drawing, (int64_t)*line - next);
        draw_line(drawing, (int64_t)*line);
        next = (int64_t)*line + 1;
    }
    draw_skipped(drawing, line_count - next);
}

void layout_picture_finish(sqlite3_context *context)
{
    struct layout_picture *picture = sqlite3_aggregate_context(context, 0);
    if (!picture)
        return;
    LOCAL_TEXT(body);
    LOCAL_TEXT(svg);
    int64_t y = 0;
    vector_sort(&picture->boxes, compare_boxes);
    for (size_t first = 0, end = 0; first < picture->boxes.count; first = end) {
        const struct box *boxes = picture->boxes.items;
        while (end < picture->boxes.count && boxes[end].type_rank == boxes[first].type_rank)
            end++;
        struct drawing drawing = {&body, boxes + first, boxes + end, boxes[first].line_size, .y = y};
        draw_type(&drawing);
        y = drawing.y;
    }
    text_format(&svg,
                "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%" PRId64
                "\" font-family=\"monospace\" font-size=\"11\">\n"
                "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n%s</svg>\n",
                MARGIN + 2 * PANEL_WIDTH + GAP + 10, y + 10, text_string(&body));
    svg_return(context, &svg);
    map_free(&picture->boxes);
    map_free(&picture->types);
    pool_free(&picture->names);
}
