#include "counts/cachelines.h"

#include "counts/page_aliases.h"

struct line_name {
    struct data_name key;
    uint64_t contention;
};

struct wanted_line {
    struct data_name key;
    size_t row;
};

struct line_search {
    bool only_contended;
    struct page_aliases aliases;
    MAP(struct wanted_line) wanted;
};

static void line_search_free(struct line_search *search)
{
    page_aliases_free(&search->aliases);
    map_free(&search->wanted);
}

ALWAYS_INLINE struct data_name line_of(struct sample_stream *stream)
{
    const struct line_search *search = stream->context;
    if (!search->aliases.pages.count)
        return sample_data_name(stream, stream->recording->cacheline_size);
    struct data_name name = page_aliases_apply(&search->aliases, stream);
    name.address &= -stream->recording->cacheline_size;
    return name;
}

static const struct tally_kind by_name, by_access;

static void count_names(struct sample_stream *stream, struct map *entries, struct arena *arena)
{
    (void)arena;
    const bool only_contended = ((const struct line_search *)stream->context)->only_contended;
    const uint64_t source_bits = only_contended ? SOURCE_HITM_BIT | SOURCE_PEER_BIT : 0;
    struct line_name batch[TALLY_BATCH];
    for (size_t count = TALLY_BATCH; count == TALLY_BATCH;) {
        for (count = 0; count < TALLY_BATCH && sample_stream_next_by_source(stream, source_bits);) {
            unsigned contention = data_source_contention(stream->sample.data_src);
            if ((contention || !only_contended) && has_memory_address(&stream->sample))
                batch[count++] = (struct line_name){line_of(stream), contention};
        }
        if (!tally_add_batch(entries, &by_name, batch, count))
            return;
    }
}

static int32_t narrow(int64_t value)
{
    return value == UNKNOWN ? -1 : (int32_t)value;
}

ALWAYS_INLINE struct line_tally tally_of_sample(struct sample_stream *stream, size_t row)
{
    const struct sample *sample = &stream->sample;
    uint32_t offset = sample->data_address & (stream->recording->cacheline_size - 1);
    uint32_t detail = offset << 19 | sample->event->index << 5 | data_source_line_use(sample->data_src);
    return (struct line_tally){{sample_location(stream), row, narrow(sample->cpu), narrow(sample->tid), detail},
                               .samples = 1,
                               .weight = sample->weight == UNKNOWN ? 0 : sample->weight,
                               .moment = sample->moment};
}

static void count_accesses(struct sample_stream *stream, struct map *entries, struct arena *arena)
{
    (void)arena;
    const struct line_search *search = stream->context;
    struct line_tally batch[TALLY_BATCH];
    for (size_t count = TALLY_BATCH; count == TALLY_BATCH;) {
        for (count = 0; count < TALLY_BATCH && sample_stream_next(stream);) {
            if (!has_memory_address(&stream->sample))
                continue;
            struct data_name name = line_of(stream);
            const struct wanted_line *line = map_get(&search->wanted, &name);
            if (line)
                batch[count++] = tally_of_sample(stream, line->row);
        }
        if (!tally_add_batch(entries, &by_access, batch, count))
            return;
    }
}

static const struct tally_kind by_name = {TALLY_LAYOUT(struct line_name, contention, contention), count_names};
static const struct tally_kind by_access = {TALLY_LAYOUT(struct line_tally, samples, weight), count_accesses};

static int compare_lines(const void *a, const void *b)
{
    const struct line_name *first = *(struct line_name *const *)a, *second = *(struct line_name *const *)b;
    int order = COMPARE(second->contention, first->contention);
    if (!order)
        order = COMPARE(first->key.space ? first->key.space->id : -1, second->key.space ? second->key.space->id : -1);
    if (!order)
        order = COMPARE(first->key.pid, second->key.pid);
    return order ? order : COMPARE(first->key.address, second->key.address);
}

// No line with less contention is among the `most` worst, so those need not be put in order.
static uint64_t least_contention(const struct map *names, size_t most)
{
    LOCAL_VECTOR(uint64_t, contentions);
    if (names->count <= most)
        return 1;
    rows_each (const struct line_name, name, names)
        (void)vector_push(&contentions, name->contention);
    return numbers_sort(&contentions) && contentions.count > most ? contentions.items[contentions.count - most] : 1;
}

// The `most` worst of the contended lines, and then all the others that were counted.
static bool list_lines(struct line_search *search, const struct map *names, struct rows *rows, size_t most)
{
    LOCAL_VECTOR(const struct line_name *, ranked);
    uint64_t total = 0, least = least_contention(names, most);
    rows_each (const struct line_name, name, names) {
        total += name->contention;
        if (name->contention >= least)
            (void)vector_push(&ranked, name);
    }
    vector_sort(&ranked, compare_lines);
    if (ranked.count > most)
        ranked.count = most;
    rows_each (const struct line_name, name, names)
        if (!name->contention)
            (void)vector_push(&ranked, name);
    // Most samples are on other lines, and in a sparse map they find that out at the first slot.
    enum { SPARSENESS = 8, MOST_SPARSE_ROOM = 1 << 14 };
    if (!map_make_room(&search->wanted.raw, larger(ranked.count, smaller(SPARSENESS * ranked.count, MOST_SPARSE_ROOM)),
                       sizeof(struct wanted_line)))
        return false;
    vector_each (item, &ranked) {
        const struct line_name *name = *item;
        struct wanted_line *wanted = map_put(&search->wanted, &name->key);
        if (!wanted)
            return false;
        wanted->row = rows->count;
        rows_add(rows, (struct cacheline){name->key.space, name->key.pid, name->key.address,
                                          .contention = (int64_t)name->contention,
                                          .percent = total ? 100.0 * (double)name->contention / (double)total : 0,
                                          .rank = (int64_t)wanted->row + 1});
    }
    return !memory_failed();
}

// Each line gets its tallies side by side, in the order in which they were first met.
static bool hand_out_tallies(struct recording *recording, const struct map *tallies, struct rows *rows)
{
    struct cacheline *lines = (struct cacheline *)rows->items;
    struct line_tally *grouped =
        tallies->count ? arena_allocate(&recording->pool.arena, tallies->count * sizeof *grouped) : NULL;
    if (!grouped)
        return !tallies->count;
    rows_each (const struct line_tally, tally, tallies)
        lines[tally->key.line].tally_count++;
    struct line_tally *next = grouped;
    rows_each (struct cacheline, line, rows) {
        line->tallies = next;
        next += line->tally_count;
        line->tally_count = 0;
    }
    rows_each (const struct line_tally, tally, tallies) {
        struct cacheline *line = &lines[tally->key.line];
        grouped[line->tallies - grouped + line->tally_count++] = *tally;
    }
    return true;
}

static bool count_for_search(struct tally *tally, struct tally_kind kind, const struct line_search *search,
                             struct recording *recording, struct task *task)
{
    kind.context = search;
    return tally_count(tally, &kind, recording, task);
}

static bool find_lines(struct line_search *search, struct recording *recording, struct rows *rows, size_t most,
                       struct task *task)
{
    LOCAL_TALLY(names);
    return page_aliases_find(&search->aliases, recording, task) &&
           count_for_search(&names, by_name, search, recording, task) && list_lines(search, &names.entries, rows, most);
}

// The first pass finds the lines, and the second counts the accesses to those that are wanted.
static bool build_lines(struct recording *recording, struct rows *rows, bool only_contended, size_t most,
                        struct task *task)
{
    struct line_search search CLEANUP(line_search_free) = {only_contended};
    LOCAL_TALLY(accesses);
    if (!recording_may_have_memory_samples(recording, task))
        return task_ok(task);
    if (!find_lines(&search, recording, rows, most, task))
        return false;
    if (rows->count && !count_for_search(&accesses, by_access, &search, recording, task))
        return false;
    map_free(&search.wanted);
    return hand_out_tallies(recording, &accesses.entries, rows);
}

static bool build_all_lines(struct recording *recording, struct rows *rows, struct task *task)
{
    return build_lines(recording, rows, false, SIZE_MAX, task);
}

static bool build_contended_lines(struct recording *recording, struct rows *rows, struct task *task)
{
    return build_lines(recording, rows, true, SIZE_MAX, task);
}

static bool build_worst_lines(struct recording *recording, struct rows *rows, struct task *task)
{
    return build_lines(recording, rows, true, WORST_LINE_COUNT, task);
}

const struct row_source all_cachelines = {sizeof(struct cacheline), build_all_lines};
const struct row_source contended_cachelines = {sizeof(struct cacheline), build_contended_lines};
const struct row_source worst_cachelines = {sizeof(struct cacheline), build_worst_lines};

bool cachelines_prepare_types(struct recording *recording, const struct rows *lines, struct task *task)
{
    struct preparation preparation = {.threads = recording->threads, .needs = NEEDS_TYPES | NEEDS_SYMBOLS};
    rows_each (const struct cacheline, line, lines)
        for (size_t i = 0; i < line->tally_count && task_ok(task); i++)
            preparation_add_once(&preparation, place_as_seen(line->tallies[i].key.code, task), task);
    return preparation_run(&preparation, task);
}

void line_sums_add(struct line_sums *sums, const struct line_tally *tally)
{
    unsigned use = line_tally_use(tally);
    int64_t samples = (int64_t)tally->samples, hitm = use & LINE_HITM ? samples : 0;
    sums->samples += samples;
    sums->loads += use & LINE_LOAD ? samples : 0;
    sums->stores += use & LINE_STORE ? samples : 0;
    sums->hitm += hitm;
    *(use & LINE_REMOTE ? &sums->remote_hitm : &sums->local_hitm) += hitm;
    sums->peer += use & LINE_PEER ? samples : 0;
    sums->total_weight = (int64_t)((uint64_t)sums->total_weight + tally->weight);
}

bool cacheline_list_accesses(const struct cacheline *line, line_accesses *accesses, struct task *task)
{
    map_free(accesses);
    for (const struct line_tally *tally = line->tallies; tally < line->tallies + line->tally_count; tally++) {
        const struct line_tally_key *counted = &tally->key;
        struct line_access_key key = {counted->code.dso->set->file->events.items[line_tally_event(tally)],
                                      place_as_seen(counted->code, task), line_tally_offset(tally),
                                      counted->cpu < 0 ? UNKNOWN : counted->cpu,
                                      counted->tid < 0 ? UNKNOWN : counted->tid};
        struct line_access *access = key.place ? map_put(accesses, &key) : NULL;
        if (!access)
            return false;
        line_sums_add(&access->sums, tally);
    }
    return true;
}

bool cacheline_describe(const struct cacheline *line, struct place *place, int64_t offset, struct resolver *resolver,
                        struct line_visit *side, struct task *task)
{
    struct data_access access = {
        resolve_static_data(resolver, line->space, line->tallies->moment, line->address + offset), false};
    const struct typing *typing = place_typing_for(place, &access, task);
    if (typing)
        *side = (struct line_visit){place, typing, data_symbol_at(access.data, task), offset};
    return typing;
}
