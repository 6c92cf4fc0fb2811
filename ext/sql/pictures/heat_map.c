#include "sql/pictures/heat_map.h"

#include "base/short_name.h"
#include "types/advice.h"

#include <inttypes.h>
#include <stdio.h>

// In pixels. A letter of a 12-pixel monospace font is a little over 7 wide.
enum { MARGIN = 8, NAME_LEFT = 72, COUNT_WIDTH = 72, STRIP_WIDTH = 640, LETTER_WIDTH_IN_TENTHS = 73 };
enum { ROW_HEIGHT = 18, STRIP_HEIGHT = 26, BASELINE = 13 };
// In letters. A longer name goes on in the rows below.
enum { NARROWEST_NAMES = 16, WIDEST_NAMES = 44, MOST_ROWS_OF_TEXT = 4 };
// A larger type shows only the lines where sampled members begin.
enum { MOST_LINES_IN_FULL = 16, MOST_LINES_OF_MEMBER = 4 };

static const int hues[KINDS_OF_ACCESS] = {210, 8};
static const char *const access_words[KINDS_OF_ACCESS] = {"loads", "stores"};

struct heat_map {
    struct text *svg;
    const struct box *first, *end;
    int64_t line_size, y;
    size_t name_letters;
    int64_t counts_left, strip_left, width;
    double most, totals[KINDS_OF_ACCESS];
};

enum member_role {
    MEMBER_IS_LEAF,
    MEMBER_IS_GROUP, // a nested struct or union, whose own members stand for it
    MEMBER_IS_ARRAY, // of structs. Only its first element has members, so it is drawn behind them, or it would seem a
                     // hole
};

// The part of a box that is in one line's strip.
struct strip_piece {
    const struct box *box;
    int64_t left, right;
    bool is_overlapped, is_backdrop;
};

static double accesses_of(const struct box *box)
{
    return box->counts[0] + box->counts[1];
}

static size_t letters_in(int64_t width)
{
    return width > 0 ? width * 10 / LETTER_WIDTH_IN_TENTHS : 0;
}

static enum member_role role_of(const struct heat_map *map, const struct box *box)
{
    enum { MOST_COMPARED = 64 };
    const char *name = box->key.field;
    if (accesses_of(box) > 0)
        return MEMBER_IS_LEAF;
    if (ends_with(name, ">")) // such as <union>
        return MEMBER_IS_GROUP;
    size_t size = strlen(name);
    for (const struct box *other = box + 1; other < map->end && other - box < MOST_COMPARED; other++) {
        const char *path = other->key.field;
        if (starts_with(path, name) && path[size] == '.')
            return MEMBER_IS_GROUP;
        if (starts_with(path, name) && path[size] == '[')
            return MEMBER_IS_ARRAY;
    }
    return MEMBER_IS_LEAF;
}

// How much of a text goes in one row: up to the last dot or space that fits, or else to the end of a character.
static size_t row_size(const char *text, size_t letters)
{
    size_t size = strnlen(text, letters + 1);
    if (size <= letters)
        return size;
    for (size = letters; size > letters / 2; size--)
        if (text[size - 1] == '.' || text[size - 1] == ' ')
            return size;
    for (size = letters; (text[size] & 0xc0) == 0x80;)
        size--;
    return size;
}

// Writes as many rows as the text needs, and moves below them.
static void draw_text(struct heat_map *map, int64_t x, size_t letters, const char *attributes, const char *text)
{
    for (int rows = 1; rows <= MOST_ROWS_OF_TEXT; rows++) {
        LOCAL_TEXT(row);
        text_append(&row, text, row_size(text, letters));
        text += row.count;
        if (*text && rows == MOST_ROWS_OF_TEXT)
            text_add(&row, "\u2026");
        text_format(map->svg, "<text x=\"%" PRId64 "\" y=\"%" PRId64 "\"%s>", x, map->y + BASELINE, attributes);
        svg_add_text(map->svg, text_string(&row));
        text_add(map->svg, "</text>");
        map->y += ROW_HEIGHT;
        if (!*text)
            return;
    }
}

static void draw_note(struct heat_map *map, const char *note)
{
    draw_text(map, NAME_LEFT, letters_in(map->width - NAME_LEFT - 2 * MARGIN), " fill=\"#666\"", note);
}

static void draw_number(const struct heat_map *map, int64_t right, const char *colour, double number)
{
    text_format(map->svg, "<text x=\"%" PRId64 "\" y=\"%" PRId64 "\" text-anchor=\"end\" fill=\"%s\">%.0f</text>",
                right, map->y + BASELINE, colour, number);
}

static void draw_rectangle(const struct heat_map *map, int64_t x, int64_t y, int64_t width, int64_t height,
                           const char *attributes)
{
    text_format(map->svg, "<rect x=\"%" PRId64 "\" y=\"%" PRId64 "\" width=\"%" PRId64 "\" height=\"%" PRId64 "\" %s/>",
                x, y, width, height, attributes);
}

static void draw_heat(const struct heat_map *map, int64_t x, int64_t y, int64_t width, int64_t height,
                      const struct box *box, int kind)
{
    // The curve rises steeply at first, so that a hundredth of the most still differs from next to nothing.
    double share = box->counts[kind] / map->most, heat = 1.2 * share / (share + 0.2);
    char fill[64];
    snprintf(fill, sizeof fill, "fill=\"hsl(%d,90%%,%d%%)\"", hues[kind], (int)(94 - 32 * heat));
    draw_rectangle(map, x, y, width, height, fill);
}

// Blue for loads and red for stores; a member that has both is split.
static void fill_piece(const struct heat_map *map, const struct strip_piece *piece, int64_t y, int64_t height)
{
    const struct box *box = piece->box;
    int64_t width = piece->right - piece->left;
    int64_t share = box->counts[0] > 0 && box->counts[1] > 0 ? height / 2 : height;
    if (box->counts[0] > 0)
        draw_heat(map, piece->left, y, width, share, box, 0);
    if (box->counts[1] > 0)
        draw_heat(map, piece->left, y + height - share, width, share, box, 1);
    draw_rectangle(map, piece->left, y, width, height,
                   accesses_of(box) > 0 ? "fill=\"none\" stroke=\"#777\"" : "fill=\"#eee\" stroke=\"#aaa\"");
}

// `data-field` lets a page that holds the picture link from a member.
static void open_member(const struct heat_map *map, const struct box *box)
{
    text_add(map->svg, "<g data-field=\"");
    svg_add_text(map->svg, box->key.field);
    text_add(map->svg, "\"><title>");
    svg_add_text(map->svg, box->key.field);
    text_format(map->svg, ": offset %" PRId64 ", size %" PRId64 ", %.0f loads, %.0f stores</title>", box->key.offset,
                box->size, box->counts[0], box->counts[1]);
}

// A box is labelled only with a name that fits whole.
static void draw_piece(const struct heat_map *map, const struct strip_piece *piece)
{
    open_member(map, piece->box);
    fill_piece(map, piece, map->y, STRIP_HEIGHT);
    const char *name = piece->box->key.field, *dot = strrchr(name, '.');
    size_t room = letters_in(piece->right - piece->left - 4);
    if (strlen(name) > room && dot)
        name = dot + 1;
    if (strlen(name) <= room && !piece->is_overlapped && !piece->is_backdrop) {
        text_format(map->svg, "<text x=\"%" PRId64 "\" y=\"%" PRId64 "\">", piece->left + 3, map->y + BASELINE + 4);
        svg_add_text(map->svg, name);
        text_add(map->svg, "</text>");
    }
    text_add(map->svg, "</g>\n");
}

static void draw_member_row(struct heat_map *map, const struct strip_piece *piece)
{
    const struct box *box = piece->box;
    open_member(map, box);
    draw_rectangle(map, MARGIN, map->y, map->width - 2 * MARGIN, ROW_HEIGHT, "fill=\"#fff\"");
    draw_rectangle(map, map->strip_left, map->y + ROW_HEIGHT / 2, STRIP_WIDTH, 1, "fill=\"#e4e4e4\"");
    draw_number(map, NAME_LEFT - MARGIN, "#666", (double)box->key.offset);
    for (int kind = 0; kind < KINDS_OF_ACCESS; kind++) {
        int64_t left = map->counts_left + kind * COUNT_WIDTH;
        if (box->counts[kind] > 0) {
            draw_heat(map, left + 2, map->y + 1, COUNT_WIDTH - 2, ROW_HEIGHT - 2, box, kind);
            draw_number(map, left + COUNT_WIDTH - 3, "#111", box->counts[kind]);
        }
    }
    fill_piece(map, piece, map->y + 3, ROW_HEIGHT - 6);
    draw_text(map, NAME_LEFT, map->name_letters, "", box->key.field);
    text_add(map->svg, "</g>\n");
}

typedef VECTOR(struct strip_piece) strip_pieces;

static void cut_pieces(const struct heat_map *map, int64_t line, strip_pieces *pieces)
{
    int64_t size = map->line_size, start = line * size, reach = 0;
    for (const struct box *box = map->first; box < map->end && box->key.offset < start + size; box++) {
        int64_t from = box->key.offset - start, to = from + box->size;
        if (to <= 0)
            continue;
        enum member_role role = role_of(map, box);
        if (role == MEMBER_IS_GROUP)
            continue;
        struct strip_piece piece = {box, map->strip_left + (from < 0 ? 0 : from) * STRIP_WIDTH / size,
                                    map->strip_left + (to > size ? size : to) * STRIP_WIDTH / size};
        piece.is_backdrop = role == MEMBER_IS_ARRAY;
        piece.is_overlapped = piece.left < reach;
        if (piece.is_overlapped && pieces->count)
            vector_last(pieces)->is_overlapped = true;
        if (piece.right > reach && !piece.is_backdrop)
            reach = piece.right;
        (void)vector_push(pieces, piece);
    }
}

// Members overlap in unions and as bit-fields, so the busiest is drawn last.
static int compare_pieces(const void *a, const void *b)
{
    const struct box *first = ((const struct strip_piece *)a)->box, *second = ((const struct strip_piece *)b)->box;
    int order = COMPARE(accesses_of(first), accesses_of(second));
    return order ? order : COMPARE(first, second);
}

static void draw_strip(struct heat_map *map, int64_t line)
{
    strip_pieces pieces AUTO_FREE = {0};
    cut_pieces(map, line, &pieces);
    vector_sort(&pieces, compare_pieces);
    map->y += MARGIN;
    text_format(map->svg, "<text x=\"%d\" y=\"%" PRId64 "\" font-weight=\"bold\">line %" PRId64 "</text>", MARGIN,
                map->y + BASELINE + 4, line);
    draw_rectangle(map, map->strip_left, map->y, STRIP_WIDTH, STRIP_HEIGHT, "fill=\"none\" stroke=\"#aaa\"");
    vector_each (piece, &pieces)
        draw_piece(map, piece);
    map->y += STRIP_HEIGHT + 2;
}

// The members that begin in the line.
static void draw_members(struct heat_map *map, int64_t line)
{
    strip_pieces pieces AUTO_FREE = {0};
    LOCAL_TEXT(unsampled);
    cut_pieces(map, line, &pieces);
    vector_each (piece, &pieces) {
        if (piece->is_backdrop || piece->box->key.offset / map->line_size != line)
            continue;
        if (accesses_of(piece->box) > 0)
            draw_member_row(map, piece);
        else
            text_format(&unsampled, "%s%s", unsampled.count ? ", " : "not sampled: ", piece->box->key.field);
    }
    if (unsampled.count)
        draw_note(map, text_string(&unsampled));
}

static void draw_skipped(struct heat_map *map, int64_t count)
{
    if (count <= 0)
        return;
    char note[64];
    snprintf(note, sizeof note, "%" PRId64 " more line%s", count, count > 1 ? "s" : "");
    map->y += MARGIN;
    draw_note(map, note);
}

static void draw_lines(struct heat_map *map)
{
    LOCAL_VECTOR(uint64_t, lines);
    int64_t line_count = 0, next = 0;
    for (const struct box *box = map->first; box < map->end; box++) {
        int64_t first = box->key.offset / map->line_size, end = (box->key.offset + box->size - 1) / map->line_size + 1;
        if (end > line_count)
            line_count = end;
        for (int64_t line = first; accesses_of(box) > 0 && line < end && line < first + MOST_LINES_OF_MEMBER; line++)
            (void)vector_push(&lines, line);
    }
    for (int64_t line = 0; line_count <= MOST_LINES_IN_FULL && line < line_count; line++)
        (void)vector_push(&lines, line);
    numbers_sort(&lines);
    vector_each (item, &lines) {
        int64_t line = (int64_t)*item;
        if (line < next)
            continue;
        draw_skipped(map, line - next);
        draw_strip(map, line);
        draw_members(map, line);
        next = line + 1;
    }
    draw_skipped(map, line_count - next);
}

static void draw_type_name(struct heat_map *map)
{
    LOCAL_TEXT(heading);
    size_t letters = letters_in(map->width - 3 * MARGIN);
    short_name(map->first->key.type, letters, &heading);
    text_format(&heading, " (loads: %.0f, stores: %.0f)", map->totals[0], map->totals[1]);
    map->y += MARGIN;
    text_add(map->svg, "<g><title>");
    svg_add_text(map->svg, map->first->key.type);
    text_add(map->svg, "</title>");
    draw_text(map, MARGIN, letters, " font-weight=\"bold\"", text_string(&heading));
    text_add(map->svg, "</g>\n");
}

static void draw_column_name(const struct heat_map *map, int64_t x, const char *anchor, const char *name)
{
    text_format(map->svg, "<text x=\"%" PRId64 "\" y=\"%" PRId64 "\" text-anchor=\"%s\" fill=\"#666\">%s</text>", x,
                map->y + BASELINE + 4, anchor, name);
}

static void draw_column_names(struct heat_map *map)
{
    char bytes[64];
    snprintf(bytes, sizeof bytes, "place in the cache line of %" PRId64 " bytes", map->line_size);
    draw_column_name(map, NAME_LEFT - MARGIN, "end", "offset");
    draw_column_name(map, NAME_LEFT, "start", "member");
    for (int kind = 0; kind < KINDS_OF_ACCESS; kind++)
        draw_column_name(map, map->counts_left + (kind + 1) * COUNT_WIDTH - 3, "end", access_words[kind]);
    draw_column_name(map, map->strip_left, "start", bytes);
    map->y += ROW_HEIGHT;
}

// Adds up the counts, and makes the column of names as wide as the longest needs.
static void measure(struct heat_map *map)
{
    map->name_letters = NARROWEST_NAMES;
    for (const struct box *box = map->first; box < map->end; box++) {
        size_t letters = strnlen(box->key.field, WIDEST_NAMES);
        if (accesses_of(box) > 0 && letters > map->name_letters)
            map->name_letters = letters;
        for (int kind = 0; kind < KINDS_OF_ACCESS; kind++) {
            map->totals[kind] += box->counts[kind];
            if (box->counts[kind] > map->most)
                map->most = box->counts[kind];
        }
    }
    map->counts_left = NAME_LEFT + (int64_t)map->name_letters * LETTER_WIDTH_IN_TENTHS / 10 + MARGIN;
    map->strip_left = map->counts_left + KINDS_OF_ACCESS * COUNT_WIDTH + 2 * MARGIN;
    map->width = map->strip_left + STRIP_WIDTH + MARGIN;
}

void heat_map_draw(struct text *svg, const struct box *first, const struct box *end, struct picture_size *size)
{
    struct heat_map map = {svg, first, end, first->line_size, .y = size->height};
    measure(&map);
    draw_type_name(&map);
    if (map.totals[0] + map.totals[1] >= LEAST_SAMPLES) {
        draw_column_names(&map);
        draw_lines(&map);
    } else {
        char note[80];
        snprintf(note, sizeof note, "too few samples for a heat map; record for longer, to get %d", LEAST_SAMPLES);
        draw_note(&map, note);
    }
    size->height = map.y + 2 * MARGIN;
    if (map.width > size->width)
        size->width = map.width;
}
