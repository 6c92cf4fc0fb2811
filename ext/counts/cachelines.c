#include "counts/cachelines.h"

#include "counts/page_aliases.h"

struct line_name {
    struct data_name key;
    uint64_t contention;
    size_t line; // its row, counted from 1
};

struct line_search {
    bool only_contended;
    struct page_aliases aliases;
    const struct map *names;
};

ALWAYS_INLINE struct data_name line_of(struct sample_stream *stream)
{
    const struct line_search *search = stream->context;
    if (!search->aliases.pages.count)
        return sample_data_name(stream, stream->recording->cacheline_size);
    struct data_name name = page_aliases_apply(&search->aliases, stream);
    name.address &= -stream->recording->cacheline_size;
    return name;
}

static void count_names(struct sample_stream *stream, struct map *entries, struct arena *arena)
{
    (void)arena;
    const struct line_search *search = stream->context;
    while (sample_stream_next(stream)) {
        unsigned contention = data_source_contention(stream->sample.data_src);
        if ((!contention && search->only_contended) || !has_memory_address(&stream->sample))
            continue;
        struct data_name key = line_of(stream);
        struct line_name *name = tally_put(struct line_name, entries, &key);
        if (!name)
            return;
        name->contention += contention;
    }
}

static int32_t narrow(int64_t value)
{
    return value == UNKNOWN ? -1 : (int32_t)value;
}

static void count_accesses(struct sample_stream *stream, struct map *entries, struct arena *arena)
{
    (void)arena;
    const struct map *names = ((const struct line_search *)stream->context)->names;
    const struct sample *sample = &stream->sample;
    while (sample_stream_next(stream)) {
        if (!has_memory_address(sample))
            continue;
        struct data_name named = line_of(stream);
        const struct line_name *name = map_find(names, &named, sizeof named, sizeof *name);
        if (!name || !name->line)
            continue;
        struct line_tally_key key = {sample_location(stream), name->line - 1, narrow(sample->cpu), narrow(sample->tid),
                                     (sample->data_address & (stream->recording->cacheline_size - 1)) << 19 |
                                         sample->event->index << 5 | data_source_line_use(sample->data_src)};
        struct line_tally *tally = tally_put(struct line_tally, entries, &key);
        if (!tally)
            return;
        if (!tally->samples++)
            tally->moment = sample->moment;
        tally->weight += sample->weight == UNKNOWN ? 0 : sample->weight;
    }
}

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

static bool list_lines(struct map *names, struct rows *rows, size_t most)
{
    LOCAL_VECTOR(struct line_name *, ranked);
    rows_each (struct line_name, name, names)
        if (name->contention)
            (void)vector_push(&ranked, name);
    vector_sort(&ranked, compare_lines);
    uint64_t total = 0;
    vector_each (name, &ranked)
        total += (*name)->contention;
    ranked.count = ranked.count < most ? ranked.count : most;
    rows_each (struct line_name, name, names)
        if (!name->contention)
            (void)vector_push(&ranked, name);
    vector_each (name, &ranked) {
        const struct data_name *key = &(*name)->key;
        (*name)->line = rows->count + 1;
        rows_add(rows,
                 (struct cacheline){key->space, key->pid, key->address, .contention = (int64_t)(*name)->contention,
                                    .percent = total ? 100.0 * (double)(*name)->contention / (double)total : 0,
                                    .rank = (*name)->line});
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

// The first pass finds the lines, and the second counts the accesses to those that are wanted.
static bool build_lines(struct recording *recording, struct rows *rows, bool only_contended, size_t most,
                        struct task *task)
{
    LOCAL_TALLY(names);
    LOCAL_TALLY(accesses);
    if (!recording_may_have_memory_samples(recording, task))
        return task_ok(task);
    struct line_search search = {only_contended, .names = &names.entries};
    struct tally_kind by_name = {TALLY_LAYOUT(struct line_name, contention, contention), count_names,
                                 .context = &search};
    struct tally_kind by_access = {TALLY_LAYOUT(struct line_tally, samples, weight), count_accesses,
                                   .context = &search};
    bool is_counted = page_aliases_find(&search.aliases, recording, task) &&
                      tally_count(&names, &by_name, recording, task) && list_lines(&names.entries, rows, most) &&
                      (!rows->count || tally_count(&accesses, &by_access, recording, task));
    page_aliases_free(&search.aliases);
    map_free(&names.entries);
    return is_counted && hand_out_tallies(recording, &accesses.entries, rows);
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
