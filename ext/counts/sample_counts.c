#include "counts/sample_counts.h"

#include "counts/step_counts.h"

struct code_key {
    struct location code;
    const char *comm;
    uint32_t event;
    uint16_t mode, is_fetch;
};
ASSERT_KEY(struct code_key, code, comm, event, mode, is_fetch);

struct code_entry {
    struct code_key key;
    struct measures sums;
};

struct data_entry {
    struct data_key {
        struct code_key code;
        struct location data;
    } key;
    struct measures sums;
};
ASSERT_KEY(struct data_key, code, data);

ALWAYS_INLINE struct code_key code_key_of(struct sample_stream *stream)
{
    return (struct code_key){sample_location(stream), sample_comm(stream), stream->sample.event->index,
                             stream->sample.mode, false};
}

static const struct tally_kind by_code, by_data;

ALWAYS_INLINE void count_samples(struct sample_stream *stream, struct map *entries, bool with_data)
{
    const struct event *event = NULL;
    bool is_always_exact = false;
    union {
        struct code_entry code[TALLY_BATCH];
        struct data_entry data[TALLY_BATCH];
    } batch;
    for (size_t count = TALLY_BATCH; count == TALLY_BATCH;) {
        const struct sample *sample = &stream->sample;
        for (count = 0; count < TALLY_BATCH && sample_stream_next(stream); count++) {
            if (sample->event != event)
                is_always_exact = event_is_always_exact(stream->recording, event = sample->event);
            struct measures sums = {0};
            measures_count(&sums, sample,
                           is_always_exact || sample->has_exact_ip ||
                               (sample->data_src != UNKNOWN && sample_is_exact(stream->recording, sample)));
            if (!with_data) {
                batch.code[count] = (struct code_entry){code_key_of(stream), sums};
                continue;
            }
            struct data_access access = sample_data_access(stream);
            batch.data[count] = (struct data_entry){{code_key_of(stream), access.data}, sums};
            batch.data[count].key.code.is_fetch = access.is_fetch;
        }
        if (!tally_add_batch(entries, with_data ? &by_data : &by_code, &batch, count))
            return;
    }
}

static void count_by_code(struct sample_stream *stream, struct map *entries, struct arena *arena)
{
    (void)arena;
    count_samples(stream, entries, false);
}

static void count_by_data(struct sample_stream *stream, struct map *entries, struct arena *arena)
{
    (void)arena;
    count_samples(stream, entries, true);
}

static const struct tally_kind by_code = {TALLY_LAYOUT(struct code_entry, sums, sums), count_by_code};
static const struct tally_kind by_data = {TALLY_LAYOUT(struct data_entry, sums, sums), count_by_data};

// Each distinct run of traced instructions is taken apart once.
static bool count_all(struct tally *tally, const struct tally_kind *kind, struct recording *recording,
                      struct task *task)
{
    const struct rows *steps = recording_rows(recording, &step_counts, task);
    if (!steps || !tally_count(tally, kind, recording, task))
        return false;
    rows_each (const struct step_count, counted, steps) {
        const struct trace_step *step = &counted->step;
        struct measures sums = {counted->executions, counted->executions, counted->executions};
        for (uint64_t ip = step->start; ip != step->next; ip = step_instruction_after(step, ip)) {
            struct code_key key = {{counted->start.dso, counted->start.offset + (ip - step->start)},
                                   counted->comm,
                                   recording->timeline->trace->event->index,
                                   step->context.mode};
            if (!tally_add(&tally->entries, kind,
                           kind == &by_code ? (void *)&(struct code_entry){key, sums}
                                            : &(struct data_entry){{key}, sums}))
                return false;
        }
        if (!task_continues(task, "counting instructions", -1))
            return false;
    }
    return true;
}

static bool read_symbols(struct recording *recording, const struct rows *entries, struct task *task)
{
    struct preparation preparation = {.threads = recording->threads};
    const struct dso *last = NULL;
    rows_each (const struct code_entry, entry, entries) {
        if (entry->key.code.dso != last && !preparation_add(&preparation, entry->key.code.dso, NULL, task))
            break;
        last = entry->key.code.dso;
    }
    return preparation_run(&preparation, task);
}

bool sample_counts_prepare(struct recording *recording, const struct rows *counts, unsigned needs, struct task *task)
{
    struct preparation preparation = {.threads = recording->threads, .needs = needs};
    rows_each (const struct sample_count, count, counts)
        if (!preparation_add(&preparation, count->place->dso, count->place, task))
            break;
    return preparation_run(&preparation, task);
}

static bool build_code_entries(struct recording *recording, struct rows *rows, struct task *task)
{
    LOCAL_TALLY(tally);
    return count_all(&tally, &by_code, recording, task) && tally_move_to_rows(&tally, rows) &&
           read_symbols(recording, rows, task);
}

static const struct row_source code_entries = {sizeof(struct code_entry), build_code_entries};

static const struct tally_kind by_row = {TALLY_LAYOUT(struct sample_count, sums, sums)};

static struct sample_count_key row_key(const struct recording *recording, const struct code_key *code,
                                       const void *where, uint64_t detail)
{
    return (struct sample_count_key){recording->file->events.items[code->event], code->comm, mode_name(code->mode),
                                     where, detail};
}

static bool build_place_counts(struct recording *recording, struct rows *rows, struct task *task)
{
    const struct rows *entries = recording_rows(recording, &code_entries, task);
    LOCAL_TALLY(merged);
    if (!entries)
        return false;
    rows_each (const struct code_entry, entry, entries) {
        struct place *place = place_as_seen(entry->key.code, task);
        struct sample_count row = {row_key(recording, &entry->key, place, 0), entry->sums, place};
        if (!place || !tally_add(&merged.entries, &by_row, &row))
            return false;
    }
    return tally_move_to_rows(&merged, rows);
}

static bool build_symbol_counts(struct recording *recording, struct rows *rows, struct task *task)
{
    const struct rows *entries = recording_rows(recording, &code_entries, task);
    LOCAL_TALLY(merged);
    if (!entries)
        return false;
    rows_each (const struct code_entry, entry, entries) {
        struct place place = place_make(entry->key.code, PLACE_OF_CODE);
        if (!place_with_symbol(&place, task))
            return false;
        struct sample_count row = {row_key(recording, &entry->key, place.dso, place.symbol_address), entry->sums};
        struct sample_count *sum = tally_add(&merged.entries, &by_row, &row);
        if (sum && !sum->place)
            sum->place = place_at(entry->key.code, PLACE_OF_CODE);
    }
    return tally_move_to_rows(&merged, rows);
}

uint64_t typing_hash(const struct typing *typing)
{
    uint64_t hash = hash_mix(hash_mix(hash_mix(0, typing->type_id), typing->member_id), typing->type_offset);
    return hash_text(typing->field, hash_text(typing->type_reason, hash));
}

static bool build_typed_place_counts(struct recording *recording, struct rows *rows, struct task *task)
{
    if (!recording_has_data_addresses(recording, task)) {
        const struct rows *plain = recording_rows(recording, &place_counts, task);
        return plain && rows_append(rows, plain->items, plain->count);
    }
    LOCAL_TALLY(tally);
    LOCAL_TALLY(merged);
    if (!recording_add_static_layers(recording, task) || !count_all(&tally, &by_data, recording, task))
        return false;
    rows_each (const struct data_entry, entry, &tally.entries) {
        struct place *place = place_as_seen(entry->key.code.code, task);
        if (!place || !task_continues(task, "finding types", -1))
            return false;
        const struct typing *typing = NULL, *own = NULL;
        struct data_access access = {entry->key.data, entry->key.code.is_fetch};
        if ((access.data.dso || access.is_fetch) &&
            !((typing = place_typing_for(place, &access, task)) && (own = place_typing(place, task))))
            return false;
        if (typing && typing_hash(typing) == typing_hash(own))
            typing = NULL;
        struct sample_count row = {row_key(recording, &entry->key.code, place, typing ? typing_hash(typing) : 0),
                                   entry->sums, place, typing};
        if (!tally_add(&merged.entries, &by_row, &row))
            return false;
    }
    return tally_move_to_rows(&merged, rows);
}

const struct typing *sample_count_typing(struct sample_count *count, struct task *task)
{
    return count->typing ? count->typing : place_typing(count->place, task);
}

static bool build_data_type_counts(struct recording *recording, struct rows *rows, struct task *task)
{
    static const struct tally_kind by_type = {TALLY_LAYOUT(struct data_type_count, sums, stores)};
    const struct rows *counts = recording_rows(recording, &typed_place_counts, task);
    LOCAL_TALLY(merged);
    if (!counts || !sample_counts_prepare(recording, counts, NEEDS_TYPES, task))
        return false;
    rows_each (struct sample_count, count, counts) {
        const struct typing *typing = sample_count_typing(count, task);
        if (!typing)
            return false;
        struct data_type_count row = {
            {count->key.event, typing_hash(typing)}, count->sums, .typing = typing, .cacheline = UNKNOWN};
        if (count->place->access & ACCESS_LOAD)
            row.loads = (int64_t)count->sums.samples;
        if (count->place->access & ACCESS_STORE)
            row.stores = (int64_t)count->sums.samples;
        if (typing->type_offset != UNKNOWN)
            row.cacheline = typing->type_offset / recording->cacheline_size;
        if (!tally_add(&merged.entries, &by_type, &row))
            return false;
    }
    return tally_move_to_rows(&merged, rows);
}

const struct row_source place_counts = {sizeof(struct sample_count), build_place_counts};
const struct row_source typed_place_counts = {sizeof(struct sample_count), build_typed_place_counts};
const struct row_source symbol_counts = {sizeof(struct sample_count), build_symbol_counts};
const struct row_source data_type_counts = {sizeof(struct data_type_count), build_data_type_counts};
