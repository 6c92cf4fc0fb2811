#include "sql/tables/code_walk.h"

struct inline_row {
    int64_t binary_id, address, depth;
    struct source_frame frame;
};

struct inline_scan {
    struct code_walk walk;
    source_frames frames;
    struct inline_row row;
    uint64_t first_position;
};

static bool next_inline(struct scan *scan)
{
    struct inline_scan *inlines = (struct inline_scan *)scan;
    struct inline_row *row = &inlines->row;
    for (row->depth++; (size_t)row->depth >= inlines->frames.count;) {
        if (!code_walk_next(scan))
            return false;
        const struct place *place = &inlines->walk.place;
        *row = (struct inline_row){.binary_id = place->dso->binary_id, .address = (int64_t)place->offset};
        inlines->first_position = hash_mix(0, scan->position);
        binary_inlines_at(dso_binary(place->dso), place->offset, &inlines->frames);
    }
    row->frame = inlines->frames.items[row->depth];
    row->frame.file = source_path(&scan->recording->dsos, row->frame.file);
    scan->row = row;
    scan->position = inlines->first_position + row->depth;
    return true;
}

static void close_inlines(struct scan *scan)
{
    vector_free(&((struct inline_scan *)scan)->frames);
}

static const struct column columns[] = {
    MEMBER("binary_id", INTEGER, struct inline_row, binary_id, "the binary"),
    MEMBER("address", INTEGER, struct inline_row, address, "the instruction's address in it"),
    MEMBER("depth", INTEGER, struct inline_row, depth, "0 for the innermost function"),
    MEMBER("function", TEXT, struct inline_row, frame.function, "the function, inlined unless it is the last"),
    MEMBER("source_file", TEXT, struct inline_row, frame.file, "the file of that function's code"),
    MEMBER("source_line", INTEGER, struct inline_row, frame.line,
           "its line: at depth 1 and more, that of the inlined call"),
    {0},
};

const struct table inlines_table = {
    "inlines",
    "The chain of inlined functions at each instruction of `instructions`, as `addr2line -i` gives it.",
    {{columns}},
    .scan_size = sizeof(struct inline_scan),
    .open = code_walk_open,
    .next = next_inline,
    .close = close_inlines,
    .seek_columns = {"address"},
};
