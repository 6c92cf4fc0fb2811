// Call stacks: their frames, and samples counted by stack, function and call.
#include "counts/stack_counts.h"
#include "sql/tables/shared_columns.h"

struct frame_scan {
    struct scan scan;
    const struct stack *stack;
    int64_t depth;
    pointer_map given; // several rows of stack_counts may have one stack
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

static union cell get_stack_id(void *count, struct scan *scan)
{
    (void)scan;
    return integer_cell(((const struct stack_count *)count)->key.stack->id);
}

static union cell get_folded(void *count, struct scan *scan)
{
    stack_fold(((const struct stack_count *)count)->key.stack, scan_new_text(scan), scan->task);
    return text_cell(text_string(&scan->text));
}

static const struct column stack_columns[] = {
    MEMBER("comm", TEXT, struct stack_count, key.comm, "the thread's name"),
    COMPUTED("stack_id", INTEGER, get_stack_id, "the stack, in `frames`"),
    COMPUTED("folded", TEXT, get_folded, "`main;f;g`, with `[dso]` for a frame that has no symbol"),
    MEMBER("samples", INTEGER, struct stack_count, samples, "how many samples"),
    MEMBER("period", INTEGER, struct stack_count, period, "the sum of their periods"),
    {0},
};

const struct table stack_counts_table = {"stack_counts",
                                         "Samples counted by event, thread name and call stack.",
                                         {{event_column}, {stack_columns}},
                                         .source = &stack_counts};

#define FIELD(name, type, member, description) MEMBER(name, type, struct function_count, member, description)

static const struct column function_columns[] = {
    FIELD("dso", TEXT, function.dso, "the binary's short name"),
    FIELD("symbol", TEXT, function.symbol, "the function"),
    FIELD("samples", INTEGER, samples, "samples with the function anywhere on their stack, each counted once"),
    FIELD("period", INTEGER, period, "the sum of their periods"),
    FIELD("self_samples", INTEGER, self_samples, "samples with the function as the leaf"),
    FIELD("self_period", INTEGER, self_period, "the sum of their periods"),
    {0},
};

const struct table frame_counts_table = {"frame_counts",
                                         "Samples counted by event and by each function on their stacks.",
                                         {{event_column}, {function_columns}},
                                         .source = &frame_counts};

static const struct column call_columns[] = {
    FIELD("caller_dso", TEXT, caller.dso, "the caller's binary"),
    FIELD("caller", TEXT, caller.symbol, "the calling function"),
    FIELD("callee_dso", TEXT, function.dso, "the callee's binary"),
    FIELD("callee", TEXT, function.symbol, "the function called"),
    FIELD("samples", INTEGER, samples, "samples with the call on their stack, each counted once"),
    FIELD("period", INTEGER, period, "the sum of their periods"),
    {0},
};

const struct table call_counts_table = {"call_counts",
                                        "Samples counted by event and by each call on their stacks.",
                                        {{event_column}, {call_columns}},
                                        .source = &call_counts};
