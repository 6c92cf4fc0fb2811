// Samples counted by stack, function and call.
#include "counts/function_counts.h"
#include "counts/stack_counts.h"
#include "counts/stack_flaws.h"
#include "sql/tables/shared_columns.h"

static union cell get_stack_id(void *count, struct scan *scan)
{
    (void)scan;
    return integer_cell(((const struct stack_count *)count)->key.stack->id);
}

static union cell get_folded(void *count, struct scan *scan)
{
    if (!stack_places_prepare_names(scan->recording, scan->task))
        return text_cell(NULL);
    stack_fold(((const struct stack_count *)count)->key.stack, scan_new_text(scan), scan->task);
    return text_cell(text_string(&scan->text));
}

GETTER(stack_count, flaw, text, stack_flaw(scan->recording, stack_count->key.stack, scan->task))

static const struct column stack_columns[] = {
    MEMBER("comm", TEXT, struct stack_count, key.comm, "the thread's name"),
    COMPUTED("stack_id", INTEGER, get_stack_id, "the stack, in `frames`"),
    COMPUTED("folded", TEXT, get_folded,
             "`main;f;g`, with inlined functions, and `[dso]` for a frame that has no symbol"),
    MEMBER("samples", INTEGER, struct stack_count, samples, "how many samples"),
    MEMBER("period", INTEGER, struct stack_count, period, "the sum of their periods"),
    COMPUTED("flaw", TEXT, get_flaw, "cut or broken, if its outer callers are missing; see [Stacks](stacks.md)"),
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
    FIELD("self_samples", INTEGER, self_samples, "samples with it as the innermost function"),
    FIELD("self_period", INTEGER, self_period, "the sum of their periods"),
    FIELD("inlined_samples", INTEGER, inlined_samples, "how many of `samples` have it as an inlined function"),
    {0},
};

const struct table frame_counts_table = {
    "frame_counts",
    "Samples counted by event and by each function on their stacks, inlined or not.",
    {{event_column}, {function_columns}},
    .source = &frame_counts};

static const struct column call_columns[] = {
    FIELD("caller_dso", TEXT, caller.dso, "the caller's binary"),
    FIELD("caller", TEXT, caller.symbol, "the calling function"),
    FIELD("callee_dso", TEXT, function.dso, "the callee's binary"),
    FIELD("callee", TEXT, function.symbol, "the function called"),
    FIELD("samples", INTEGER, samples, "samples with the call on their stack, each counted once"),
    FIELD("period", INTEGER, period, "the sum of their periods"),
    FIELD("inlined_samples", INTEGER, inlined_samples, "how many of `samples` have it as an inlined call"),
    FIELD("callee_period", INTEGER, callee_period, "the callee's `period` in `frame_counts`"),
    {0},
};

const struct table call_counts_table = {"call_counts",
                                        "Samples counted by event and by each call on their stacks, inlined or not.",
                                        {{event_column}, {call_columns}},
                                        .source = &call_counts};
