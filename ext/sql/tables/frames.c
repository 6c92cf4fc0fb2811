// The frames of each call stack, without and with the functions that were inlined.
#include "counts/stack_counts.h"
#include "sql/tables/shared_columns.h"

struct frame_scan {
    struct scan scan;
    const struct stack *stack;
    int64_t depth;
    pointer_map given; // several rows of stack_counts may have one stack

    // For `source_frames`.
    int64_t source_depth;
    size_t level, inlined_count; // the level counts from the frame's innermost function
};

static struct frame_scan *own(struct scan *scan)
{
    return (struct frame_scan *)scan;
}

static bool open_frames(struct scan *scan)
{
    int64_t id = scan_wanted_integer(scan, "stack_id");
    own(scan)->depth = -1;
    if (id != UNKNOWN && (own(scan)->stack = pointer_map_get(&scan->recording->stacks, id)))
        return true;
    const struct rows *counts = recording_rows(scan->recording, &stack_counts, scan->task);
    if (id == UNKNOWN)
        scan->rows = counts;
    else
        own(scan)->stack = pointer_map_get(&scan->recording->stacks, id);
    return counts;
}

static bool next_frame(struct scan *scan)
{
    struct frame_scan *frames = own(scan);
    while (!frames->stack || (size_t)++frames->depth == frames->stack->depth) {
        if (!scan_next_listed(scan))
            return false;
        const struct stack *stack = ((const struct stack_count *)scan->row)->key.stack;
        frames->stack = !pointer_map_get(&frames->given, stack->id) && pointer_map_set(&frames->given, stack->id, stack)
                            ? stack
                            : NULL;
        frames->depth = -1;
    }
    scan->row = (void *)&frames->stack->frames[frames->depth];
    scan->position = hash_mix(0, frames->stack->id) + frames->depth;
    return true;
}

static void close_frames(struct scan *scan)
{
    map_free(&own(scan)->given);
}

static void *locate_place(struct scan *scan)
{
    return ((struct frame *)scan->row)->place;
}

static union cell get_frame_stack(void *frame, struct scan *scan)
{
    (void)frame;
    return integer_cell(own(scan)->stack->id);
}

static union cell get_depth(void *frame, struct scan *scan)
{
    (void)frame;
    return integer_cell(own(scan)->depth);
}

static union cell get_call_address(void *place, struct scan *scan)
{
    return integer_cell(place_instruction_address(place, scan->task));
}

static const struct column frame_columns[] = {
    COMPUTED("stack_id", INTEGER, get_frame_stack, "the stack"),
    COMPUTED("depth", INTEGER, get_depth, "0 for the leaf"),
    MEMBER("ip", INTEGER, struct frame, ip, "the address at run time: in a caller, where the call returns to"),
    {0},
};

static const struct column call_column[] = {
    COMPUTED("call_address", INTEGER, get_call_address,
             "the instruction that the frame is in, for joining `inlines` and `instructions`"),
    {0}};

const struct table frames_table = {
    "frames",
    "The frames of each call stack. A caller's symbol and line are those of its call.",
    {{frame_columns}, {place_columns, locate_place}, {call_column, locate_place}},
    .scan_size = sizeof(struct frame_scan),
    .open = open_frames,
    .next = next_frame,
    .close = close_frames,
    .seek_columns = {"stack_id"},
    .has_row_per_sample = true,
};

static bool open_source_frames(struct scan *scan)
{
    if (!open_frames(scan))
        return false;
    return !scan->rows || stack_places_prepare_names(scan->recording, scan->task);
}

static bool next_source_frame(struct scan *scan)
{
    struct frame_scan *frames = own(scan);
    frames->source_depth++;
    frames->level++;
    if (frames->level > frames->inlined_count) {
        if (!next_frame(scan))
            return false;
        frames->level = 0;
        frames->inlined_count = stack_inlined_count(frames->stack, frames->depth, scan->task);
        if (!frames->depth)
            frames->source_depth = 0;
    }
    scan->position = hash_mix(0, frames->stack->id) + frames->source_depth;
    return true;
}

static bool is_inlined(struct scan *scan)
{
    return own(scan)->level < own(scan)->inlined_count;
}

static union cell get_function(void *object, struct scan *scan)
{
    struct place *place = object;
    place_with_symbol(place, scan->task);
    return text_cell(is_inlined(scan) ? place->inlined[own(scan)->level] : place->symbol);
}

static struct source_frame current_line(struct place *place, struct scan *scan)
{
    size_t level = own(scan)->level;
    if (!level) {
        place_with_line(place, scan->task);
        return (struct source_frame){NULL, place->source_file, place->source_line};
    }
    if (!place_with_source_frames(place, scan->task) || level >= place->source_frame_count)
        return (struct source_frame){.line = UNKNOWN};
    struct source_frame frame = place->source_frames[level];
    frame.file = source_path(&scan->recording->dsos, frame.file);
    return frame;
}

static union cell get_source_depth(void *frame, struct scan *scan)
{
    (void)frame;
    return integer_cell(own(scan)->source_depth);
}

static union cell get_is_inlined(void *frame, struct scan *scan)
{
    (void)frame;
    return integer_cell(is_inlined(scan));
}

GETTER(place, source_file, text, current_line(place, scan).file)
GETTER(place, source_line, integer, current_line(place, scan).line)
GETTER(place, path, text, pool_printable(&scan->recording->pool, place->dso->path))
GETTER(place, address, integer, place_with_address(place, scan->task) ? place->address : UNKNOWN)
GETTER(place, symbol_offset, integer, place_with_symbol(place, scan->task) ? place->symbol_offset : UNKNOWN)

static const struct column source_frame_columns[] = {
    COMPUTED("stack_id", INTEGER, get_frame_stack, "the stack"),
    COMPUTED("depth", INTEGER, get_source_depth, "0 for the innermost function"),
    COMPUTED("frame_depth", INTEGER, get_depth, "the `depth` of its frame in `frames`"),
    MEMBER("ip", INTEGER, struct frame, ip, "as in `frames`"),
    COMPUTED("is_inlined", INTEGER, get_is_inlined, "1 if the function was inlined into the one at the next depth"),
    {0},
};

static const struct column function_columns[] = {
    COMPUTED("function", TEXT, get_function, "the function, as `folded` names it"),
    COMPUTED("source_file", TEXT, get_source_file, "the file of that function's code"),
    COMPUTED("source_line", INTEGER, get_source_line, "its line: in a caller, that of the call"),
    {0},
};

static const struct column position_columns[] = {
    COMPUTED("symbol_offset", INTEGER, get_symbol_offset, "bytes from the start of `symbol`"),
    COMPUTED("address", INTEGER, get_address, "the address in the binary"),
    COMPUTED("path", TEXT, get_path, "the binary's path, as recorded"),
    {0},
};

const struct table source_frames_table = {
    "source_frames",
    "The functions on each call stack, with those that were inlined, as `perf script` lists them.",
    {{source_frame_columns},
     {function_columns, locate_place},
     {symbol_columns, locate_place},
     {position_columns, locate_place}},
    .scan_size = sizeof(struct frame_scan),
    .open = open_source_frames,
    .next = next_source_frame,
    .close = close_frames,
    .seek_columns = {"stack_id"},
    .has_row_per_sample = true,
};
