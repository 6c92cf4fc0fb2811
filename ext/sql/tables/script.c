// The recording as `perf script` prints it.
#include "sql/script/writer.h"
#include "sql/table.h"
#include "trace/decoder.h"

// A row for each sample would spend more time in SQLite than on the text.
enum { PIECE_SIZE = 48 << 10 };

struct script_scan {
    struct scan scan;
    struct script_entries entries;
    struct script_writer writer;
    bool has_branches;
    struct branch_stream branches;
    struct text piece;
};

static struct script_scan *own(struct scan *scan)
{
    return (struct script_scan *)scan;
}

static bool open_script(struct scan *scan)
{
    struct script_scan *script = own(scan);
    scan->row = &script->piece;
    if (!script_entries_read(&script->entries, scan->recording, scan->task) ||
        !script_writer_open(&script->writer, scan->recording, &script->entries, scan->task))
        return false;
    script->has_branches = trace_holds(scan->recording->timeline->trace, TRACE_OF_STEPS);
    if (!script->has_branches)
        return true;
    branch_stream_open(&script->branches, scan->recording, (struct slice){FIRST_TRACE_ID, UINT64_MAX}, scan->task);
    return resolver_open(&script->branches.samples.resolver, scan->recording, scan->task);
}

static bool next_piece(struct scan *scan)
{
    struct script_scan *script = own(scan);
    text_truncate(&script->piece, 0);
    while (script->piece.count < PIECE_SIZE && task_ok(scan->task)) {
        struct entry_part *part = script_entries_earliest(&script->entries);
        if (part)
            script_add_sample(&script->writer, part, &script->piece);
        else if (script->has_branches && branch_stream_next(&script->branches))
            script_add_branch(&script->writer, &script->branches, &script->piece);
        else
            break;
    }
    scan->position++;
    return script->piece.count && task_ok(scan->task);
}

static void close_script(struct scan *scan)
{
    struct script_scan *script = own(scan);
    if (script->has_branches)
        branch_stream_close(&script->branches);
    script_writer_close(&script->writer);
    script_entries_free(&script->entries);
    free(script->piece.items);
}

static const struct column columns[] = {
    MEMBER("text", TEXT, struct text, items, "the lines of some whole samples or branches"), {0}};

const struct table script_table = {
    "script",
    "The recording as `perf script` prints it, in pieces to be written one after another; see [Exports](exports.md).",
    {{columns}},
    .scan_size = sizeof(struct script_scan),
    .open = open_script,
    .next = next_piece,
    .close = close_script,
    .has_row_per_sample = true,
};
