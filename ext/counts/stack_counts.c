#include "counts/stack_counts.h"

#include "counts/tally.h"

struct chain_tally {
    struct chain_key {
        uint64_t chain, event;
        const char *comm;
    } key;
    uint64_t samples, period;
    struct chain_in_context chain;
};
ASSERT_KEY(struct chain_key, chain, event, comm);

static const struct tally_kind by_chain;

static void count_chains(struct sample_stream *stream, struct map *entries, struct arena *arena)
{
    const struct sample *sample = &stream->sample;
    callchain chains[TALLY_BATCH] = {{0}};
    struct chain_tally batch[TALLY_BATCH];
    for (size_t count = TALLY_BATCH; count == TALLY_BATCH && task_ok(stream->task);) {
        for (count = 0; count < TALLY_BATCH && sample_stream_next(stream);) {
            if (!callchain_read(stream, &chains[count]))
                continue;
            struct chain_in_context chain = chain_of_sample(stream, &chains[count]);
            batch[count++] =
                (struct chain_tally){{chain_hash(&stream->resolver, &chain), sample->event->index, sample_comm(stream)},
                                     1,
                                     sample->period,
                                     chain};
        }
        size_t known = entries->count;
        tally_add_batch(entries, &by_chain, batch, count);
        for (; known < entries->count; known++) {
            struct chain_in_context *chain = &((struct chain_tally *)entries->items)[known].chain;
            chain->entries = arena_copy(arena, chain->entries, chain->count * sizeof *chain->entries);
        }
    }
    for (size_t i = 0; i < TALLY_BATCH; i++)
        vector_free(&chains[i]);
}

static const struct tally_kind by_chain = {TALLY_LAYOUT(struct chain_tally, samples, period), count_chains};

static bool build_stack_counts(struct recording *recording, struct rows *rows, struct task *task)
{
    struct tally_kind kind = by_chain;
    kind.is_serial = recording_needs_unwinding(recording);
    const struct tally_kind by_stack = {TALLY_LAYOUT(struct stack_count, samples, period)};
    LOCAL_TALLY(chains);
    LOCAL_TALLY(stacks);
    struct resolver resolver = {0};
    if (!recording_has_stacks(recording))
        return true;
    if (!tally_count(&chains, &kind, recording, task) || !resolver_open(&resolver, recording, task))
        return false;
    const struct chain_tally *entry = (const struct chain_tally *)chains.entries.items;
    for (size_t left = chains.entries.count; left;) {
        struct stack_count batch[TALLY_BATCH];
        size_t count = 0;
        for (; left && count < TALLY_BATCH; left--, entry++) {
            batch[count] = (struct stack_count){{recording->file->events.items[entry->key.event], entry->key.comm,
                                                 stack_of_chain(recording, &resolver, &entry->chain, task)},
                                                entry->samples,
                                                entry->period};
            count += batch[count].key.stack != NULL;
        }
        if (!task_continues(task, "reading stacks", -1) || !tally_add_batch(&stacks.entries, &by_stack, batch, count))
            return false;
    }
    return tally_move_to_rows(&stacks, rows);
}

bool stack_fold(const struct stack *stack, struct text *folded, struct task *task)
{
    for (size_t depth = stack->depth; depth--;) {
        const struct place *place = place_with_symbol(stack->frames[depth].place, task);
        if (!place)
            return false;
        size_t start = folded->count;
        if (place->symbol || (place->dso_name && *place->dso_name == '['))
            text_add(folded, place->symbol ? place->symbol : place->dso_name);
        else
            text_format(folded, "[%s]", place->dso_name ? place->dso_name : "unknown");
        for (char *separator = folded->items + start; start < folded->count && (separator = strchr(separator, ';'));)
            *separator = ':';
        text_add(folded, depth ? ";" : "");
    }
    return true;
}

// Functions go by name, as they would in a GROUP BY. Each gets a number, which its places remember.
static uint32_t function_number(struct recording *recording, struct place *place, struct task *task)
{
    if (place->function_number || !place_with_symbol(place, task))
        return place->function_number;
    uint64_t key = hash_text(place->symbol, hash_text(place->dso_name, 0) + 1);
    const struct pointer_entry *entry = map_put(&recording->function_names, &key);
    return place->function_number = entry ? entry - recording->function_names.items + 1 : 0;
}

struct function_tally {
    struct function_key {
        uint64_t event;
        uint32_t caller, function;
    } key;
    const struct stack_count *last_counted; // recursion counts a sample once
    struct function_count count;
};
ASSERT_KEY(struct function_key, event, caller, function);

static struct function_name name_of(const struct place *place)
{
    return place ? (struct function_name){place->dso_name, place->symbol} : (struct function_name){0};
}

static bool count_functions(struct recording *recording, struct rows *rows, bool by_caller, struct task *task)
{
    const struct rows *stacks = recording_rows(recording, &stack_counts, task);
    LOCAL_MAP(struct function_tally, functions);
    if (!stacks)
        return false;
    rows_each (const struct stack_count, counted, stacks) {
        const struct frame *frames = counted->key.stack->frames;
        for (size_t depth = 0; depth + by_caller < counted->key.stack->depth; depth++) {
            struct place *place = frames[depth].place, *caller = by_caller ? frames[depth + 1].place : NULL;
            if (depth && place == frames[depth - 1].place && (!caller || caller == place))
                continue;
            struct function_key key = {counted->key.event->index, caller ? function_number(recording, caller, task) : 0,
                                       function_number(recording, place, task)};
            struct function_tally *sums = map_put(&functions, &key);
            if (!sums)
                return false;
            if (sums->last_counted == counted)
                continue;
            if (!sums->last_counted)
                sums->count = (struct function_count){
                    .event = counted->key.event, .caller = name_of(caller), .function = name_of(place)};
            sums->last_counted = counted;
            sums->count.samples += counted->samples;
            sums->count.period += counted->period;
            sums->count.self_samples += depth ? 0 : counted->samples;
            sums->count.self_period += depth ? 0 : counted->period;
        }
        if (!task_continues(task, "reading stacks", -1))
            return false;
    }
    vector_each (sums, &functions)
        rows_add(rows, sums->count);
    return true;
}

static bool build_frame_counts(struct recording *recording, struct rows *rows, struct task *task)
{
    return count_functions(recording, rows, false, task);
}

static bool build_call_counts(struct recording *recording, struct rows *rows, struct task *task)
{
    return count_functions(recording, rows, true, task);
}

const struct row_source stack_counts = {sizeof(struct stack_count), build_stack_counts};
const struct row_source frame_counts = {sizeof(struct function_count), build_frame_counts};
const struct row_source call_counts = {sizeof(struct function_count), build_call_counts};
