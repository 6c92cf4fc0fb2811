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
    uint64_t moment;
    size_t line; // counted from 1, in the rows
};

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
    key->identity = identity_of(stream, key->space, key->address);
    key->pid = key->space ? UNKNOWN : sample->pid;
    return true;
}

static void count_names(struct sample_stream *stream, struct map *entries, struct arena *arena)
{
    (void)arena;
    for (struct line_name_key key; sample_stream_next(stream);) {
        size_t known = entries->count;
        struct line_name *name = name_line(stream, &key) ? tally_put(struct line_name, entries, &key) : NULL;
        if (!name)
            continue;
        if (entries->count > known)
            name->moment = stream->sample.moment;
        name->contention += (data_source_line_use(stream->sample.data_src) & LINE_CONTENDED) != 0;
    }
}

static int32_t narrow(int64_t value)
{
    return value == UNKNOWN ? -1 : (int32_t)value;
}

static void count_accesses(struct sample_stream *stream, struct map *entries, struct arena *arena)
{
    (void)arena;
    const struct sample *sample = &stream->sample;
    for (struct line_name_key named; sample_stream_next(stream);) {
        const struct line_name *name =
            name_line(stream, &named) ? map_find(stream->context, &named, sizeof named, sizeof *name) : NULL;
        if (!name || !name->line)
            continue;
        struct line_tally_key key = {sample_location(stream),
                                     name->line - 1,
                                     narrow(sample->cpu),
                                     narrow(sample->tid),
                                     sample->data_address - named.address,
                                     sample->event->index,
                                     data_source_line_use(sample->data_src)};
        struct line_tally *tally = tally_put(struct line_tally, entries, &key);
        if (!tally)
            return;
        tally->samples++;
        tally->weight += sample->weight == UNKNOWN ? 0 : sample->weight;
    }
}

// Points `line` of each name at the first name of the same memory, and gathers the contention there.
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
    bool has_identities = false;
    rows_each (struct line_name, name, names)
        has_identities |= name->key.identity != 0;
    rows_each (struct line_name, name, names) {
        struct line_name *oldest = name->key.identity ? pointer_map_get(&by_identity, name->key.identity) : NULL;
        // A page may move, so one address may have several identities in turn.
        struct line_name_key address = name->key;
        address.identity = 0;
        __auto_type known = !oldest && has_identities ? map_put(&by_address, &address) : NULL;
        if (known)
            oldest = known->name = known->name ? known->name : name;
        oldest = oldest ? oldest : name;
        if (name->key.identity && !pointer_map_set(&by_identity, name->key.identity, oldest))
            return false;
        name->line = oldest - first;
        oldest->contention += oldest == name ? 0 : name->contention;
    }
    return !memory_failed();
}

static bool list_lines(struct map *names, struct rows *rows, bool only_contended)
{
    struct line_name *first = (struct line_name *)names->items;
    rows_each (struct line_name, name, names) {
        if (first + name->line != name)
            name->line = first[name->line].line;
        else if (only_contended && !name->contention)
            name->line = 0;
        else if (rows_add(rows, (struct cacheline){name->key.space, name->key.pid, name->key.address, name->moment,
                                                   .number = name - first, .is_contended = name->contention}))
            name->line = rows->count;
        else
            return false;
    }
    return true;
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
static bool build_lines(struct recording *recording, struct rows *rows, bool only_contended, struct task *task)
{
    static const struct tally_kind by_name = {sizeof(struct line_name_key), 1, sizeof(struct line_name),
                                              .count = count_names};
    LOCAL_TALLY(names);
    LOCAL_TALLY(accesses);
    struct tally_kind by_access = {sizeof(struct line_tally_key), 2, sizeof(struct line_tally), count_accesses,
                                   .context = &names.entries};
    if (!recording_may_have_memory_samples(recording, task))
        return task_ok(task);
    if (!tally_count(&names, &by_name, recording, task) || !unite_names(&names.entries) ||
        !list_lines(&names.entries, rows, only_contended) ||
        (rows->count && !tally_count(&accesses, &by_access, recording, task)))
        return false;
    map_free(&names.entries);
    return hand_out_tallies(recording, &accesses.entries, rows);
}

static bool build_all_lines(struct recording *recording, struct rows *rows, struct task *task)
{
    return build_lines(recording, rows, false, task);
}

static bool build_contended_lines(struct recording *recording, struct rows *rows, struct task *task)
{
    return build_lines(recording, rows, true, task);
}

const struct row_source all_cachelines = {sizeof(struct cacheline), build_all_lines};
const struct row_source contended_cachelines = {sizeof(struct cacheline), build_contended_lines};

void line_sums_add(struct line_sums *sums, const struct line_tally *tally)
{
    unsigned use = tally->key.use;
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
        struct line_access_key key = {
            counted->code.dso->recording->file->events.items[counted->event], place_as_seen(counted->code, task),
            counted->offset, counted->cpu < 0 ? UNKNOWN : counted->cpu, counted->tid < 0 ? UNKNOWN : counted->tid};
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
    struct data_access access = {resolve_static_data(resolver, line->space, line->moment, line->address + offset),
                                 false};
    const struct typing *typing = place_typing_for(place, &access, task);
    if (typing)
        *side = (struct line_visit){place, typing, data_symbol_at(access.data, task), offset};
    return typing;
}
