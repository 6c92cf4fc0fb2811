// Reads all of `samples` on several threads, for a GROUP BY or ORDER BY. See engine/bulk.h.
#include "counts/tally.h"
#include "sql/engine/bulk.h"
#include "sql/tables/sample_scan.h"
#include "trace/decoder.h"

// Samples are of one kind if they agree in this. What the query does not read is left at 0.
struct kind_key {
    struct location code;
    const char *comm;
    uint64_t rest; // a hash of the event, the mode, and the pid, tid and cpu
};
ASSERT_KEY(struct kind_key, code, comm, rest);

// What reading the columns of a kind needs from its first sample.
struct example {
    struct kind_key key;
    const struct event *event;
    enum mode mode;
    int64_t pid, tid, cpu;
    uint64_t moment;
};

struct copied_column {
    size_t offset; // in struct sample
    int column;
};

// One thread's rows. It numbers their kinds by itself.
struct read_part {
    uint64_t start; // in the file
    struct bulk_part rows;
    VECTOR(struct example) examples;
};

struct bulk_request {
    const struct filter_list *filters;
    bool needs_code, needs_comm;
    struct copied_column copied[64], in_kind[3];
    size_t copied_count, in_kind_count;

    struct bulk_rows *rows;
    struct read_part *parts; // in the order in which the threads finish
};

static bool is_in_group(const struct column *group, const char *name)
{
    while (group->name && !same_text(group->name, name))
        group++;
    return group->name;
}

// False for a column that can be neither copied nor shared by a kind.
static bool add_column(struct bulk_request *request, const struct bound_column *column, int index, bool is_key)
{
    if (same_text(column->name, "event") || same_text(column->name, "mode"))
        return true;
    if (same_text(column->name, "comm")) {
        request->needs_comm = true;
        return true;
    }
    if (is_in_group(place_columns, column->name)) {
        request->needs_code = true;
        return true;
    }
    bool is_of_thread = is_in_group(thread_columns, column->name);
    if (column->get || (column->locate && !is_of_thread) || (is_key && !is_of_thread))
        return false;
    struct copied_column copied = {column->offset - (is_of_thread ? offsetof(struct sample_stream, sample) : 0), index};
    if (is_key) {
        request->in_kind[request->in_kind_count++] = copied;
    } else {
        request->copied[request->copied_count++] = copied;
        request->rows->is_copied[index] = true;
    }
    return true;
}

ALWAYS_INLINE union cell member_at(const struct sample *sample, size_t offset)
{
    union cell cell;
    memcpy(&cell, (const char *)sample + offset, sizeof cell);
    return cell;
}

static bool copied_columns_pass(const struct bulk_request *request, const struct sample *sample)
{
    for (int i = 0; i < request->filters->count; i++) {
        const struct filter *filter = &request->filters->filters[i];
        for (const struct copied_column *copied = request->copied; copied < request->copied + request->copied_count;
             copied++)
            if (copied->column == filter->term.column && !filter_passes(filter, member_at(sample, copied->offset)))
                return false;
    }
    return true;
}

ALWAYS_INLINE struct kind_key key_of_sample(const struct bulk_request *request, struct sample_stream *stream)
{
    const struct sample *sample = &stream->sample;
    struct kind_key key = {.rest = (uint64_t)sample->event->index << 8 | sample->mode};
    if (request->needs_code)
        key.code = sample_location(stream);
    if (request->needs_comm)
        key.comm = sample_comm(stream);
    for (size_t i = 0; i < request->in_kind_count; i++)
        key.rest = hash_mix(hash_mix(0, key.rest), member_at(sample, request->in_kind[i].offset).integer);
    return key;
}

ALWAYS_INLINE void copy_columns(const struct bulk_request *request, const struct sample *sample, struct bulk_part *part)
{
    union cell *cells = part->cells.items + part->cells.count;
    cells[0] = integer_cell(sample->id);
    for (size_t i = 0; i < request->copied_count; i++)
        cells[1 + i] = member_at(sample, request->copied[i].offset);
    part->cells.count += 1 + request->copied_count;
}

// Kinds are looked up a batch at a time, so that the cache misses overlap.
struct kind_batch {
    struct example examples[TALLY_BATCH];
    size_t count;
};

ALWAYS_INLINE bool number_kinds(const struct kind_batch *batch, struct map *known, struct read_part *part)
{
    const size_t size = sizeof(struct kind_key);
    uint32_t hashes[TALLY_BATCH];
    for (size_t i = 0; i < batch->count; i++) {
        hashes[i] = map_hash(&batch->examples[i].key, size);
        if (known->count)
            __builtin_prefetch(&known->slots[hashes[i] & known->mask]);
    }
    for (size_t i = 0; i < batch->count; i++) {
        const struct kind_key *kind = map_find_hashed(known, &batch->examples[i].key, size, size, hashes[i]);
        if (!kind) {
            kind = map_add(known, &batch->examples[i].key, size, size, hashes[i]);
            if (!kind || !vector_push(&part->examples, batch->examples[i]))
                return false;
        }
        part->rows.kinds.items[part->rows.kinds.count++] = kind - (const struct kind_key *)known->items;
    }
    return true;
}

ALWAYS_INLINE void read_batch(const struct bulk_request *request, struct sample_stream *stream, struct bulk_part *rows,
                              struct kind_batch *batch)
{
    const struct sample *sample = &stream->sample;
    size_t most_rows = rows->kinds.count + TALLY_BATCH;
    batch->count = 0;
    if (!vector_reserve(&rows->kinds, most_rows) ||
        !vector_reserve(&rows->cells, most_rows * (1 + request->copied_count)))
        return;
    while (batch->count < TALLY_BATCH && sample_stream_next(stream)) {
        if (request->filters->count && !copied_columns_pass(request, sample))
            continue;
        copy_columns(request, sample, rows);
        struct kind_key key = key_of_sample(request, stream);
        batch->examples[batch->count++] =
            (struct example){key, sample->event, sample->mode, sample->pid, sample->tid, sample->cpu, sample->moment};
    }
}

static void read_part(struct sample_stream *stream, struct map *entries, struct arena *arena)
{
    (void)arena;
    const struct bulk_request *request = stream->context;
    // A local one, so that threads do not write to one cache line.
    struct read_part part = {stream->reader.position};
    struct kind_batch batch;
    do
        read_batch(request, stream, &part.rows, &batch);
    while (number_kinds(&batch, entries, &part) && batch.count == TALLY_BATCH);
    map_free(entries);
    request->parts[__atomic_fetch_add(&request->rows->part_count, 1, __ATOMIC_RELAXED)] = part;
}

// Hands the parts over in the order of the file, with one number for each kind.
static void join_parts(struct read_part *parts, struct bulk_rows *rows)
{
    LOCAL_MAP(struct example, all);
    sort_by_key(parts, rows->part_count, sizeof *parts);
    for (size_t i = 0; i < rows->part_count; i++) {
        rows->parts[i] = parts[i].rows;
        vector_each (example, &parts[i].examples) {
            struct example *shared = map_put(&all, &example->key);
            if (!shared || !vector_push(&rows->parts[i].shared_kinds, shared - all.items))
                break;
            *shared = *example;
        }
        vector_free(&parts[i].examples);
    }
    rows->examples = all.items;
    rows->kind_count = all.count;
    all.items = NULL;
}

static bool read_all(struct scan *scan, const struct snapshot_slot *slots, struct bulk_rows *rows)
{
    struct read_part parts[MOST_THREADS];
    struct bulk_request request = {scan->filters, .rows = rows, .parts = parts};
    for (int i = 1; (size_t)i < scan->schema->columns.count; i++)
        if (slots[i].home != SLOT_NOWHERE &&
            !add_column(&request, &scan->schema->columns.items[i], i, slots[i].home == SLOT_IN_KEYS))
            return false;
    // The stream itself skips what a range of ids rules out, and it alone takes a trace apart.
    int64_t low, high;
    if (scan_range(scan, "id", &low, &high) || !recording_timeline(scan->recording, scan->task) ||
        trace_holds(scan->recording->timeline->trace, TRACE_OF_ANYTHING))
        return false;
    struct tally_kind kind = {.count = read_part, .context = &request};
    LOCAL_TALLY(unused);
    tally_count(&unused, &kind, scan->recording, scan->task);
    join_parts(parts, rows);
    return task_ok(scan->task);
}

static void enter_kind(struct scan *scan, const struct bulk_rows *rows, size_t kind)
{
    struct sample_scan *samples = (struct sample_scan *)scan;
    const struct example *example = (const struct example *)rows->examples + kind;
    struct sample *sample = &samples->stream.sample;
    sample->event = example->event;
    sample->mode = example->mode;
    sample->pid = example->pid;
    sample->tid = example->tid;
    sample->cpu = example->cpu;
    sample->moment = example->moment;
    if (example->key.code.dso) {
        samples->kind_place = place_make(example->key.code, PLACE_OF_CODE);
        samples->place = &samples->kind_place;
    }
}

static void count_part(struct sample_stream *stream, struct map *entries, struct arena *arena)
{
    (void)entries, (void)arena;
    uint64_t count = 0;
    while (sample_stream_next(stream))
        count++;
    __atomic_fetch_add((uint64_t *)stream->context, count, __ATOMIC_RELAXED);
}

static bool build_count(struct recording *recording, struct rows *rows, struct task *task)
{
    if (!recording_timeline(recording, task))
        return false;
    if (trace_holds(recording->timeline->trace, TRACE_OF_ANYTHING))
        return rows_add(rows, (uint64_t){UINT64_MAX});
    uint64_t count = 0;
    struct tally_kind kind = {.count = count_part, .context = &count};
    LOCAL_TALLY(unused);
    return tally_count(&unused, &kind, recording, task) && rows_add(rows, count);
}

static uint64_t count_all(struct recording *recording, struct task *task)
{
    static const struct row_source source = {sizeof(uint64_t), build_count};
    const struct rows *rows = recording_rows(recording, &source, task);
    return rows ? *(const uint64_t *)rows->items : UINT64_MAX;
}

const struct bulk_reader sample_bulk_reader = {read_all, enter_kind, count_all};
