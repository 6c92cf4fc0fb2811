#include "counts/stack_counts.h"

#include "counts/tally.h"
#include "symbols/preparation.h"

struct stack_entry {
    struct stack_entry_key {
        int64_t id;
        const struct event *event;
        const char *comm;
    } key;
    uint64_t samples, period;
    union {
        const struct pending_sample *first_sample; // until its batch is done
        const struct stack *stack;
    };
};
ASSERT_KEY(struct stack_entry_key, id, event, comm);

static void count_stacks(struct sample_stream *stream, struct map *entries, struct arena *arena);
static const struct tally_kind by_stack = {TALLY_LAYOUT(struct stack_entry, samples, period), count_stacks};

// Most samples repeat a recent chain, whose stack's id is then remembered. The time goes on cache misses, so samples
// are taken in batches, which lets those overlap.
enum { REMEMBERED_COUNT = 1 << 16 };

struct remembered_chain {
    uint64_t hash;
    int64_t id; // UNKNOWN if it has no frames
};

struct pending_sample {
    uint64_t hash;
    struct stack_entry entry;
    struct chain_in_context context;
    callchain chain;
};

struct stack_counting {
    struct sample_stream *stream;
    struct stack_reader reader;
    struct pending_sample batch[TALLY_BATCH];
    struct remembered_chain remembered[REMEMBERED_COUNT];
};

static size_t read_batch(struct stack_counting *counting)
{
    struct sample_stream *stream = counting->stream;
    const struct sample *sample = &stream->sample;
    size_t count = 0;
    while (count < TALLY_BATCH && sample_stream_next(stream)) {
        struct pending_sample *pending = &counting->batch[count];
        callchain *chain = &pending->chain;
        if (!callchain_read_with(stream, &counting->reader.sites, chain))
            continue;
        pending->context = chain_without_key(stream, chain);
        pending->hash = chain_quick_hash(&stream->resolver, &pending->context);
        __builtin_prefetch(&counting->remembered[pending->hash % REMEMBERED_COUNT]);
        pending->entry =
            (struct stack_entry){{UNKNOWN, sample->event, sample_comm(stream)}, 1, sample->period, {pending}};
        count++;
    }
    return count;
}

static bool identify(struct stack_counting *counting, const struct pending_sample *pending)
{
    return stack_reader_identify(&counting->reader, &counting->stream->resolver, &pending->context);
}

static int64_t id_of(struct stack_counting *counting, const struct pending_sample *pending)
{
    struct remembered_chain *remembered = &counting->remembered[pending->hash % REMEMBERED_COUNT];
    if (remembered->hash != pending->hash) {
        remembered->hash = pending->hash;
        remembered->id = identify(counting, pending) ? counting->reader.id : UNKNOWN;
    }
    return remembered->id;
}

static void count_batch(struct stack_counting *counting, size_t count, struct map *entries)
{
    struct stack_entry additions[TALLY_BATCH];
    size_t addition_count = 0, known = entries->count;
    for (size_t i = 0; i < count; i++) {
        int64_t id = id_of(counting, &counting->batch[i]);
        if (id == UNKNOWN)
            continue;
        additions[addition_count] = counting->batch[i].entry;
        additions[addition_count++].key.id = id;
    }
    tally_add_batch(entries, &by_stack, additions, addition_count);
    for (; known < entries->count; known++) {
        struct stack_entry *entry = (struct stack_entry *)entries->items + known;
        entry->stack = identify(counting, entry->first_sample) ? stack_reader_keep(&counting->reader) : NULL;
    }
}

static void count_stacks(struct sample_stream *stream, struct map *entries, struct arena *arena)
{
    struct stack_counting *counting = arena_new(arena, struct stack_counting);
    if (!counting)
        return;
    counting->stream = stream;
    stack_reader_open(&counting->reader, stream);
    for (size_t count = TALLY_BATCH; count == TALLY_BATCH && task_ok(stream->task);) {
        count = read_batch(counting);
        count_batch(counting, count, entries);
    }
    for (size_t i = 0; i < TALLY_BATCH; i++)
        vector_free(&counting->batch[i].chain);
    stack_reader_close(&counting->reader);
}

static bool build_stack_counts(struct recording *recording, struct rows *rows, struct task *task)
{
    LOCAL_TALLY(stacks);
    if (!recording_has_stacks(recording))
        return true;
    if (!tally_count(&stacks, &by_stack, recording, task))
        return false;
    rows_each (const struct stack_entry, entry, &stacks.entries)
        rows_add(rows, (struct stack_count){
                           {entry->key.event, entry->key.comm, entry->stack}, entry->samples, entry->period});
    return true;
}

const struct row_source stack_counts = {sizeof(struct stack_count), build_stack_counts};

static bool build_stack_places(struct recording *recording, struct rows *rows, struct task *task)
{
    const struct rows *counts = recording_rows(recording, &stack_counts, task);
    if (!counts)
        return false;
    rows_each (const struct stack_count, count, counts) {
        const struct stack *stack = count->key.stack;
        for (size_t depth = 0; depth < stack->depth; depth++) {
            struct place *place = stack->frames[depth].place;
            if (!place->function_number && rows_add(rows, place))
                place->function_number = rows->count;
        }
    }
    return true;
}

const struct row_source stack_places = {sizeof(struct place *), build_stack_places};

bool stack_places_prepare(struct recording *recording, unsigned needs, struct task *task)
{
    const struct rows *places = recording_rows(recording, &stack_places, task);
    struct preparation preparation = {.threads = recording->threads, .needs = needs};
    if (!places)
        return false;
    rows_each (struct place *, place, places)
        if (!preparation_add(&preparation, (*place)->dso, *place, task))
            break;
    return preparation_run(&preparation, task);
}

unsigned needs_of_frame_names(const struct recording *recording)
{
    return NEEDS_SYMBOLS | (recording->has_inlined_frames ? NEEDS_INLINED : 0);
}

// Built for its effect, and only once.
static bool prepare_names(struct recording *recording, struct rows *none, struct task *task)
{
    (void)none;
    recording->dsos.has_new_problems = true;
    return stack_places_prepare(recording, needs_of_frame_names(recording), task);
}

static const struct row_source prepared_names = {1, prepare_names};

bool stack_places_prepare_names(struct recording *recording, struct task *task)
{
    return recording_rows(recording, &prepared_names, task);
}

const struct rows *named_stack_counts_if_built(const struct recording *recording)
{
    bool are_named = pointer_map_get(&recording->memos, (uintptr_t)&prepared_names);
    return are_named ? pointer_map_get(&recording->memos, (uintptr_t)&stack_counts) : NULL;
}

static void add_folded_name(struct text *folded, const char *symbol, const char *dso)
{
    size_t start = folded->count;
    if (symbol)
        text_add(folded, symbol);
    else if (dso && *dso == '[')
        text_add(folded, dso);
    else
        text_format(folded, "[%s]", dso ? dso : "unknown");
    for (size_t i = start; i < folded->count; i++)
        if (folded->items[i] == ';')
            folded->items[i] = ':';
}

bool stack_fold(const struct stack *stack, struct text *folded, struct task *task)
{
    for (size_t depth = stack->depth; depth--;) {
        struct place *place = place_with_symbol(stack->frames[depth].place, task);
        if (!place)
            return false;
        add_folded_name(folded, place->symbol, place->dso_name);
        for (size_t i = stack_inlined_count(stack, depth, task); i--;) {
            text_add(folded, ";");
            add_folded_name(folded, place->inlined[i], place->dso_name);
        }
        if (depth)
            text_add(folded, ";");
    }
    return true;
}
