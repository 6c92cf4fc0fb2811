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

// The writes to a line are laid end to end, site by site. This is where a site's end.
struct write_mark {
    uint64_t site;
    int64_t end;
};
typedef VECTOR(struct write_mark) write_marks;

struct thread_writes {
    int64_t key; // the tid
    write_marks marks;
};

struct reading {
    uint64_t site;
    const struct line_access *access;
};

struct line_study {
    line_accesses accesses;
    MAP(struct site) sites;
    MAP(struct thread_writes) writes;
    VECTOR(struct reading) readings;
    write_marks marks;       // of all threads
    VECTOR(uint64_t) blamed; // the sites that have blame
};

static void study_free(struct line_study *study)
{
    map_free(&study->accesses);
    map_free(&study->sites);
    vector_each (thread, &study->writes)
        vector_free(&thread->marks);
    map_free(&study->writes);
    vector_free(&study->readings);
    vector_free(&study->marks);
    vector_free(&study->blamed);
}

// Processors sample an instruction that reads and writes as a load.
static int64_t writes_of(const struct line_access *access)
{
    return access->key.place->access == ACCESS_LOAD_STORE ? access->sums.samples : access->sums.stores;
}

// Turns marks that each hold some writes into marks that hold the running total.
static bool lay_out(write_marks *marks)
{
    if (!vector_sort_by(marks, site))
        return false;
    for (size_t i = 1; i < marks->count; i++)
        marks->items[i].end += marks->items[i - 1].end;
    return true;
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
        uint64_t index = site - study->sites.items;
        struct thread_writes *own =
            writes && access->key.tid != UNKNOWN ? map_put(&study->writes, &access->key.tid) : NULL;
        if (own)
            (void)vector_push(&own->marks, (struct write_mark){index, writes});
        site->writes += writes;
        site->size = key.place->access_size > 0 ? key.place->access_size : 1;
        if (access->sums.hitm || access->sums.peer)
            (void)vector_push(&study->readings, (struct reading){index, access});
    }
    vector_each (site, &study->sites)
        if (site->writes)
            (void)vector_push(&study->marks, (struct write_mark){site - study->sites.items, site->writes});
    vector_each (thread, &study->writes)
        lay_out(&thread->marks);
    return lay_out(&study->marks) && vector_sort_by(&study->readings, site) && task_ok(task);
}

// Where the writes of a site end, if those of the thread `own`, which may be NULL, are taken out.
static int64_t end_without(const struct write_mark *mark, const struct thread_writes *own)
{
    size_t passed = own ? vector_count_up_to(&own->marks, site, mark->site) : 0;
    return mark->end - (passed ? own->marks.items[passed - 1].end : 0);
}

// The site that made write number `wanted` of the other threads' writes.
static const struct write_mark *find_writer(const struct line_study *study, const struct thread_writes *own,
                                            int64_t wanted)
{
    const struct write_mark *first = study->marks.items, *last = vector_last(&study->marks);
    while (first < last) {
        const struct write_mark *middle = first + (last - first) / 2;
        if (end_without(middle, own) > wanted)
            last = middle;
        else
            first = middle + 1;
    }
    return first;
}

// A fraction of 2^32. Steps of the golden ratio cover the range evenly, over a line's readers and over lines.
static uint32_t phase_of(const struct cacheline *line, size_t reading)
{
    const uint32_t golden_ratio = 0x9e3779b9;
    return (uint32_t)hash_mix(0, line->address) + (uint32_t)reading * golden_ratio;
}

// Samples do not say whose write a load missed on, so a thread's misses are spaced evenly along the other threads'
// writes, and each falls to the site that it lands on. `phase` places the first, so that lone misses are shared fairly.
static void share_out(struct line_study *study, int64_t tid, int64_t misses, uint32_t phase, bool are_peer)
{
    const struct thread_writes *own = map_get(&study->writes, &tid);
    int64_t writes = study->marks.count ? end_without(vector_last(&study->marks), own) : 0;
    __int128 start = (__int128)writes * phase >> 32;
    // Miss number k lands on write number (k * writes + start) / misses.
    for (int64_t placed = 0; writes && placed < misses;) {
        const struct write_mark *mark =
            find_writer(study, own, (int64_t)(((__int128)placed * writes + start) / misses));
        int64_t reached = (int64_t)(((__int128)end_without(mark, own) * misses - start + writes - 1) / writes);
        struct site *writer = &study->sites.items[mark->site];
        if (!writer->hitm && !writer->peer)
            (void)vector_push(&study->blamed, mark->site);
        if (are_peer)
            writer->peer += reached - placed;
        else
            writer->hitm += reached - placed;
        placed = reached;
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
    if (!numbers_sort(&study->blamed))
        return false;
    vector_each (index, &study->blamed) {
        struct site *writer = &study->sites.items[*index];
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
    study->blamed.count = 0;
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
        const struct line_access *access = reading->access;
        uint32_t phase = phase_of(line, reading - study.readings.items);
        share_out(&study, access->key.tid, access->sums.hitm, phase, false);
        share_out(&study, access->key.tid, access->sums.peer, phase, true);
        bool is_sites_last = reading == vector_last(&study.readings) || reading[1].site != reading->site;
        if (!task_continues(task, "pairing accesses", -1) ||
            (is_sites_last && !take_blame(&study, &study.sites.items[reading->site], line, resolver, found, task)))
            return false;
    }
    return true;
}
