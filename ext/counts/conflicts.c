#include "counts/conflicts.h"

// One instruction's accesses to one offset, by all threads.
struct site {
    struct site_key {
        struct place *place;
        int64_t offset;
    } key;
    struct line_visit side;
    int64_t size, writes;
    int64_t hitm, peer; // that it has been blamed for, while one reader is looked at
};
ASSERT_KEY(struct site_key, place, offset);

struct thread_writes {
    struct writes_key {
        uint64_t site;
        int64_t tid;
    } key;
    int64_t writes;
};
ASSERT_KEY(struct writes_key, site, tid);

struct reading {
    uint64_t site;
    const struct line_access *access;
};

struct line_study {
    line_accesses accesses;
    MAP(struct site) sites;
    MAP(struct thread_writes) writes;
    VECTOR(struct reading) readings;
    VECTOR(size_t) writers;
};

static void study_free(struct line_study *study)
{
    map_free(&study->accesses);
    map_free(&study->sites);
    map_free(&study->writes);
    vector_free(&study->readings);
    vector_free(&study->writers);
}

// Processors sample an instruction that reads and writes as a load.
static int64_t writes_of(const struct line_access *access)
{
    return access->key.place->access == ACCESS_LOAD_STORE ? access->sums.samples : access->sums.stores;
}

static bool gather_sites(struct line_study *study, struct task *task)
{
    vector_each (access, &study->accesses) {
        struct site_key key = {place_with_instruction(access->key.place, task), access->key.offset};
        int64_t writes = writes_of(access);
        if (!writes && !access->sums.hitm && !access->sums.peer)
            continue;
        struct site *site = key.place ? map_put(&study->sites, &key) : NULL;
        if (!site)
            return false;
        struct writes_key by_thread = {site - study->sites.items, access->key.tid};
        struct thread_writes *own = writes ? map_put(&study->writes, &by_thread) : NULL;
        if (own && !site->writes)
            (void)vector_push(&study->writers, by_thread.site);
        if (own)
            own->writes += writes;
        site->writes += writes;
        site->size = key.place->access_size > 0 ? key.place->access_size : 1;
        if (access->sums.hitm || access->sums.peer)
            (void)vector_push(&study->readings, (struct reading){by_thread.site, access});
    }
    return vector_sort_by(&study->readings, site) && task_ok(task);
}

static int64_t writes_by_others(const struct line_study *study, size_t site, int64_t tid)
{
    struct writes_key key = {site, tid};
    const struct thread_writes *own = tid == UNKNOWN ? NULL : map_get(&study->writes, &key);
    return study->sites.items[site].writes - (own ? own->writes : 0);
}

// The part of `amount` that falls to the writes from `before` to `after`, of `total`. The parts add up exactly.
static int64_t share(int64_t amount, int64_t before, int64_t after, int64_t total)
{
    return (int64_t)((__int128)amount * after / total - (__int128)amount * before / total);
}

// Samples do not say whose write a load missed on, so its misses are shared out by the other threads' writes.
static void blame(struct line_study *study, const struct line_access *reader)
{
    int64_t total = 0, before = 0;
    vector_each (writer, &study->writers)
        total += writes_by_others(study, *writer, reader->key.tid);
    if (!total)
        return;
    vector_each (writer, &study->writers) {
        int64_t after = before + writes_by_others(study, *writer, reader->key.tid);
        study->sites.items[*writer].hitm += share(reader->sums.hitm, before, after, total);
        study->sites.items[*writer].peer += share(reader->sums.peer, before, after, total);
        before = after;
    }
}

static bool describe(struct site *site, const struct cacheline *line, struct resolver *resolver, struct task *task)
{
    return site->side.place || cacheline_describe(line, site->key.place, site->key.offset, resolver, &site->side, task);
}

static bool overlap(int64_t first, int64_t first_size, int64_t second, int64_t second_size)
{
    return first < second ? (uint64_t)second - first < (uint64_t)first_size
                          : (uint64_t)first - second < (uint64_t)second_size;
}

static bool has_extent(const struct typing *typing)
{
    return typing->type && typing->type_offset != UNKNOWN && typing->type_size > 0;
}

static const char *objects_of(const struct line_visit *a, const struct line_visit *b, bool share_bytes)
{
    static const char same[] = "one object", different[] = "neighbouring objects";
    if (share_bytes)
        return same;
    if (a->data_symbol && b->data_symbol && a->data_symbol != b->data_symbol)
        return different;
    if (!has_extent(a->typing) || !has_extent(b->typing))
        return a->data_symbol && b->data_symbol ? same : NULL;
    int64_t a_start = (int64_t)((uint64_t)a->offset - a->typing->type_offset),
            b_start = (int64_t)((uint64_t)b->offset - b->typing->type_offset);
    return overlap(a_start, a->typing->type_size, b_start, b->typing->type_size) ? same : different;
}

static bool take_blame(struct line_study *study, struct site *reader, const struct cacheline *line,
                       struct resolver *resolver, conflicts *found, struct task *task)
{
    vector_each (index, &study->writers) {
        struct site *writer = &study->sites.items[*index];
        if (!writer->hitm && !writer->peer)
            continue;
        if (!describe(writer, line, resolver, task) || !describe(reader, line, resolver, task))
            return false;
        bool share_bytes = overlap(writer->key.offset, writer->size, reader->key.offset, reader->size);
        if (!vector_push(found,
                         (struct conflict){writer->side, reader->side, share_bytes ? "true sharing" : "false sharing",
                                           objects_of(&writer->side, &reader->side, share_bytes), writer->writes,
                                           writer->hitm, writer->peer}))
            return false;
        writer->hitm = writer->peer = 0;
    }
    return true;
}

bool cacheline_list_conflicts(const struct cacheline *line, struct resolver *resolver, conflicts *found,
                              struct task *task)
{
    struct line_study study CLEANUP(study_free) = {0};
    found->count = 0;
    if (!cacheline_list_accesses(line, &study.accesses, task) || !gather_sites(&study, task))
        return false;
    vector_each (reading, &study.readings) {
        blame(&study, reading->access);
        bool is_sites_last = reading == vector_last(&study.readings) || reading[1].site != reading->site;
        if (!task_continues(task, "pairing accesses", -1) ||
            (is_sites_last && !take_blame(&study, &study.sites.items[reading->site], line, resolver, found, task)))
            return false;
    }
    return true;
}
