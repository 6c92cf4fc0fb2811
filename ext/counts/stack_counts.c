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
    const struct stack *stack;
};
ASSERT_KEY(struct stack_entry_key, id, event, comm);

// Most samples repeat a recent chain. They are added up by a hash of it, and the chain is made into a stack only when
// it takes a slot.
enum { SLOT_COUNT = 1 << 15, BATCH_SIZE = 16 };

struct chain_slot {
    uint64_t hash, samples, period;
    size_t position; // of its stack's entry, counted from 1; 0 if it has no frames
};

struct pending_sample {
    uint64_t hash, period;
    const struct event *event;
    const char *comm;
    struct chain_in_context context;
    callchain chain;
};

struct stack_counting {
    struct sample_stream *stream;
    struct map *entries;
    struct stack_reader reader;
    struct pending_sample batch[BATCH_SIZE];
    struct chain_slot slots[SLOT_COUNT];
};

// The slots' cache misses overlap while the batch is read.
static size_t read_batch(struct stack_counting *counting)
{
    struct sample_stream *stream = counting->stream;
    size_t count = 0;
    while (count < BATCH_SIZE && sample_stream_next(stream)) {
        struct pending_sample *pending = &counting->batch[count];
        callchain *chain = &pending->chain;
        if (!callchain_read_with(stream, &counting->reader.sites, chain))
            continue;
        uint64_t meaning = sample_code_context(stream) + stream->sample.mode;
        pending->hash = hash_mix(hash_bytes(chain->items, chain->count * sizeof *chain->items, 0), meaning);
        __builtin_prefetch(&counting->slots[pending->hash % SLOT_COUNT]);
        pending->period = stream->sample.period;
        pending->event = stream->sample.event;
        pending->comm = sample_comm(stream);
        pending->context = chain_without_key(stream, chain);
        count++;
    }
    return count;
}

static void empty_slot(struct map *entries, const struct chain_slot *slot)
{
    if (!slot->position)
        return;
    struct stack_entry *entry = (struct stack_entry *)entries->items + slot->position - 1;
    entry->samples += slot->samples;
    entry->period += slot->period;
}

static size_t find_entry(struct stack_counting *counting, const struct pending_sample *pending)
{
    struct stack_reader *reader = &counting->reader;
    if (!stack_reader_identify(reader, &counting->stream->resolver, &pending->context))
        return 0;
    struct stack_entry_key key = {reader->id, pending->event, pending->comm};
    struct stack_entry *entry = tally_put(struct stack_entry, counting->entries, &key);
    if (!entry)
        return 0;
    if (!entry->stack)
        entry->stack = stack_reader_keep(reader);
    return entry - (struct stack_entry *)counting->entries->items + 1;
}

static void count_sample(struct stack_counting *counting, const struct pending_sample *pending)
{
    struct chain_slot *slot = &counting->slots[pending->hash % SLOT_COUNT];
    if (slot->hash != pending->hash) {
        empty_slot(counting->entries, slot);
        *slot = (struct chain_slot){pending->hash, .position = find_entry(counting, pending)};
    }
    slot->samples++;
    slot->period += pending->period;
}

static void count_stacks(struct sample_stream *stream, struct map *entries, struct arena *arena)
{
    struct stack_counting *counting = arena_new(arena, struct stack_counting);
    if (!counting)
        return;
    counting->stream = stream;
    counting->entries = entries;
    stack_reader_open(&counting->reader, stream);
    for (size_t count = BATCH_SIZE; count == BATCH_SIZE && task_ok(stream->task);) {
        count = read_batch(counting);
        for (size_t i = 0; i < count; i++)
            count_sample(counting, &counting->batch[i]);
    }
    for (size_t i = 0; i < SLOT_COUNT; i++)
        empty_slot(entries, &counting->slots[i]);
    for (size_t i = 0; i < BATCH_SIZE; i++)
        vector_free(&counting->batch[i].chain);
    stack_reader_close(&counting->reader);
}

static bool build_stack_counts(struct recording *recording, struct rows *rows, struct task *task)
{
    static const struct tally_kind by_stack = {TALLY_LAYOUT(struct stack_entry, samples, period), count_stacks};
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

// Built for its effect, and only once.
static bool prepare_names(struct recording *recording, struct rows *none, struct task *task)
{
    (void)none;
    recording->dsos.has_new_problems = true;
    return stack_places_prepare(recording, NEEDS_SYMBOLS | (recording->has_inlined_frames ? NEEDS_INLINED : 0), task);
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
