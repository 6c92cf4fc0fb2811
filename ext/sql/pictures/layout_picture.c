// layout_svg(type, field, type_offset, field_size, loads, stores, cacheline_size): gathers the rows of each type, for
// heat_map.c to draw.
#include "sql/pictures/heat_map.h"

#include <inttypes.h>

enum { LARGEST_LINE = 4096 };
enum { TYPE, FIELD, OFFSET, SIZE, LOADS, STORES, LINE_SIZE };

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
    for (int kind = 0; kind < KINDS_OF_ACCESS; kind++)
        if (sqlite3_value_int64(values[LOADS + kind]) > 0)
            box->counts[kind] += (double)sqlite3_value_int64(values[LOADS + kind]);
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

static int compare_boxes(const void *a, const void *b)
{
    const struct box *first = a, *second = b;
    if (first->type_rank != second->type_rank)
        return COMPARE(first->type_rank, second->type_rank);
    if (first->key.offset != second->key.offset)
        return COMPARE(first->key.offset, second->key.offset);
    if (first->size != second->size)
        return COMPARE(second->size, first->size);
    return strcmp(first->key.field, second->key.field);
}

void layout_picture_finish(sqlite3_context *context)
{
    struct layout_picture *picture = sqlite3_aggregate_context(context, 0);
    if (!picture)
        return;
    LOCAL_TEXT(body);
    LOCAL_TEXT(svg);
    struct picture_size size = {0};
    vector_sort(&picture->boxes, compare_boxes);
    const struct box *boxes = picture->boxes.items;
    for (size_t first = 0, end = 0; first < picture->boxes.count; first = end) {
        while (end < picture->boxes.count && boxes[end].type_rank == boxes[first].type_rank)
            end++;
        heat_map_draw(&body, boxes + first, boxes + end, &size);
    }
    text_format(&svg,
                "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%" PRId64 "\" height=\"%" PRId64
                "\" viewBox=\"0 0 %" PRId64 " %" PRId64 "\" font-family=\"monospace\" font-size=\"12\" fill=\"#111\">\n"
                "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n%s</svg>\n",
                size.width, size.height, size.width, size.height, text_string(&body));
    svg_return(context, &svg);
    map_free(&picture->boxes);
    map_free(&picture->types);
    pool_free(&picture->names);
}
