#include "profile/cachelines.h"

#include "profile/mappings.h"
#include "profile/memory_counts.h"

// One address of a line. `identity` is what shows two of them to be the same memory, or 0.
struct line_name {
    struct line_name_key {
        const struct space *space;
        int64_t pid;
        uint64_t address, identity;
    } key;
    uint64_t contention;
    uint32_t oldest, line; // counted from 1: an older name of the same memory, and its row
};

struct line_search {
    bool has_identities, only_contended;
    struct map *names;
};

static bool has_identities(const struct recording *recording)
{
    vector_each (space, &recording->timeline->spaces)
        vector_each (mapping, &(*space)->layers[LAYER_MAPPED].mappings)
            if (mapping->is_shared)
                return true;
    return recording_has_field(recording, PERF_SAMPLE_PHYS_ADDR) || recording->trace->chunks.count;
}

static uint64_t identity_of(struct sample_stream *stream, const struct space *space, uint64_t address)
{
    const struct sample *sample = &stream->sample;
    if (sample->physical_address != UNKNOWN)
        return (sample->physical_address & -stream->recording->cacheline_size) | 1;
    const struct mapping *mapping = resolve_mapping(&stream->resolver, space, LAYER_MAPPED, sample->moment, address);
    if (!mapping || !mapping->is_shared)
        return 0;
    // Without an inode, all that is known is that a child shares what it inherits.
    uint64_t file = mapping->inode ? hash_mix(mapping->device, mapping->inode)
                                   : hash_mix(hash_mix(0, mapping->pid), mapping->start ^ mapping->moment);
    if (!mapping->inode && !mapping->is_anonymous && !ends_with(mapping->path, "(deleted)"))
        file = hash_text(mapping->path, 0);
    return hash_mix(file, address - mapping->start + mapping->file_offset) | 1;
}

ALWAYS_INLINE bool name_line(struct sample_stream *stream, struct line_name_key *key)
{
    const struct sample *sample = &stream->sample;
    if (sample->data_address == UNKNOWN || !is_memory_sample(sample))
        return false;
    key->space = sample->data_address < 0 ? stream->resolver.timeline->kernel_space : sample_space(stream);
    key->address = sample->data_address & -stream->recording->cacheline_size;
    key->identity = ((const struct line_search *)stream->context)->has_identities
                        ? identity_of(stream, key->space, key->address)
                        : 0;
    key->pid = key->space ? UNKNOWN : sample->pid;
    return true;
}

static void count_names(struct sample_stream *stream, struct map *entries, struct arena *arena)
{
    (void)arena;
    const struct line_search *search = stream->context;
    for (struct line_name_key key; sample_stream_next(stream);) {
        unsigned contention = data_source_contention(stream->sample.data_src);
        // Any name may turn out to be that of a contended line.
        bool is_wanted = contention || !search->only_contended || search->has_identities;
        struct line_name *name =
            is_wanted && name_line(stream, &key) ? tally_put(struct line_name, entries, &key) : NULL;
        if (name)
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
    for (struct line_name_key named; sample_stream_next(stream);) {
        const struct line_name *name =
            name_line(stream, &named) ? map_find(names, &named, sizeof named, sizeof *name) : NULL;
        if (!name || !name->line)
            continue;
        struct line_tally_key key = {sample_location(stream), name->line - 1, narrow(sample->cpu), narrow(sample->tid),
                                     (sample->data_address - named.address) << 19 | sample->event->index << 5 |
                                         data_source_line_use(sample->data_src)};
        struct line_tally *tally = tally_put(struct line_tally, entries, &key);
        if (!tally)
            return;
        if (!tally->samples++)
            tally->moment = sample->moment;
        tally->weight += sample->weight == UNKNOWN ? 0 : sample->weight;
    }
}

// Points each name at the first name of the same memory, and gathers the contention there.
static bool unite_names(struct map *names)
{
    struct line_name *first = (struct line_name *)names->items;
    pointer_map by_identity CLEANUP(map_free) = {0};
    LOCAL_MAP(
        struct {
            struct line_name_key key;
            struct line_name *name;
        },
        by_address);
    bool are_identified = false;
    rows_each (struct line_name, name, names)
        are_identified |= name->key.identity != 0;
    if (!are_identified)
        return true;
    rows_each (struct line_name, name, names) {
        struct line_name *oldest = name->key.identity ? pointer_map_get(&by_identity, name->key.identity) : NULL;
        // A page may move, so one address may have several identities in turn.
        struct line_name_key address = name->key;
        address.identity = 0;
        __auto_type known = !oldest ? map_put(&by_address, &address) : NULL;
        if (known)
            oldest = known->name = known->name ? known->name : name;
        oldest = oldest ? oldest : name;
        if (name->key.identity && !pointer_map_set(&by_identity, name->key.identity, oldest))
            return false;
        name->oldest = oldest == name ? 0 : oldest - first + 1;
        oldest->contention += oldest == name ? 0 : name->contention;
    }
    return !memory_failed();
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

static bool list_lines(struct map *names, struct rows *rows, bool only_contended, size_t most)
{
    struct line_name *first = (struct line_name *)names->items;
    LOCAL_VECTOR(struct line_name *, ranked);
    rows_each (struct line_name, name, names)
        if (!name->oldest && name->contention)
            (void)vector_push(&ranked, name);
    vector_sort(&ranked, compare_lines);
    uint64_t total = 0;
    vector_each (name, &ranked)
        total += (*name)->contention;
    ranked.count = ranked.count < most ? ranked.count : most;
    rows_each (struct line_name, name, names)
        if (!name->oldest && !name->contention && !only_contended)
            (void)vector_push(&ranked, name);
    vector_each (name, &ranked) {
        const struct line_name_key *key = &(*name)->key;
        (*name)->line = rows->count + 1;
        rows_add(rows,
                 (struct cacheline){key->space, key->pid, key->address, .contention = (int64_t)(*name)->contention,
                                    .percent = total ? 100.0 * (double)(*name)->contention / (double)total : 0,
                                    .rank = (*name)->line});
    }
    rows_each (struct line_name, name, names)
        if (name->oldest)
            name->line = first[name->oldest - 1].line;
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
    if (!recording_may_have_memory_samples(recording, task) || !recording_timeline(recording, task))
        return task_ok(task);
    struct line_search search = {has_identities(recording), only_contended, &names.entries};
    struct tally_kind by_name = {sizeof(struct line_name_key), 1, sizeof(struct line_name), count_names,
                                 .context = &search};
    struct tally_kind by_access = {sizeof(struct line_tally_key), 2, sizeof(struct line_tally), count_accesses,
                                   .context = &search};
    if (!tally_count(&names, &by_name, recording, task) || !unite_names(&names.entries) ||
        !list_lines(&names.entries, rows, only_contended, most) ||
        (rows->count && !tally_count(&accesses, &by_access, recording, task)))
        return false;
    map_free(&names.entries);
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
        struct line_access_key key = {counted->code.dso->recording->file->events.items[line_tally_event(tally)],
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
