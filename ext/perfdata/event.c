#include "perfdata/event.h"

#include "perfdata/sample.h"
#include "perfdata/tracepoints.h"

#include <inttypes.h>

enum {
    FLAG_INHERIT = 1,
    FLAG_EXCLUDE_USER = 4,
    FLAG_EXCLUDE_KERNEL = 5,
    FLAG_FREQUENCY = 10,
    FLAG_PRECISION = 15,
    FLAG_SAMPLE_ID = 18,
    FLAG_USE_CLOCKID = 25,
    FLAG_CONTEXT_SWITCH = 26,
};

// A big-endian compiler allots bit-fields from the top of the word.
static uint64_t flag(uint64_t flags, bool big_endian, unsigned first, unsigned width)
{
    return bits(flags, big_endian ? 64 - first - width : first, width);
}

bool event_add(struct perf_file *file, struct bytes attribute, struct bytes ids, struct task *task)
{
    if (file->events.count == MOST_EVENTS)
        return task_fail(task, "%s: more than the limit of %d events", file->path, MOST_EVENTS);
    struct event *event = arena_new(&file->pool.arena, struct event);
    if (!event || !vector_push(&file->events, event))
        return false;
    struct cursor cursor = perf_file_cursor(file, attribute);
    event->index = (int64_t)file->events.count - 1;
    event->type = cursor_u32(&cursor);
    cursor_skip(&cursor, 4);
    event->config = (int64_t)cursor_u64(&cursor);
    int64_t rate = (int64_t)cursor_u64(&cursor);
    event->sample_type = cursor_u64(&cursor);
    event->read_format = cursor_u64(&cursor);
    uint64_t flags = cursor_u64(&cursor);
    cursor_skip(&cursor, 8);
    event->config1 = (int64_t)cursor_u64(&cursor);
    event->config2 = (int64_t)cursor_u64(&cursor);
    event->branch_sample_type = cursor_u64(&cursor);
    event->user_registers = cursor_u64(&cursor);
    cursor_skip(&cursor, 8);
    event->interrupt_registers = cursor_u64(&cursor);
    cursor_skip(&cursor, 4);
    event->most_frames = cursor_unsigned(&cursor, 2);

    event_measure_fields(event);

    bool big_endian = cursor.big_endian, is_frequency = flag(flags, big_endian, FLAG_FREQUENCY, 1);
    event->period = is_frequency ? UNKNOWN : rate;
    event->frequency = is_frequency ? rate : UNKNOWN;
    event->precision = (int64_t)flag(flags, big_endian, FLAG_PRECISION, 2);
    event->has_sample_id = flag(flags, big_endian, FLAG_SAMPLE_ID, 1);
    event->is_inherited = flag(flags, big_endian, FLAG_INHERIT, 1);
    event->excludes_user = flag(flags, big_endian, FLAG_EXCLUDE_USER, 1);
    event->excludes_kernel = flag(flags, big_endian, FLAG_EXCLUDE_KERNEL, 1);
    event->has_chosen_clock = flag(flags, big_endian, FLAG_USE_CLOCKID, 1);
    event->has_switch_records = flag(flags, big_endian, FLAG_CONTEXT_SWITCH, 1);

    for (cursor = perf_file_cursor(file, ids); cursor_left(&cursor) >= 8;)
        if (!pointer_map_set(&file->events_by_id, cursor_u64(&cursor), event))
            return false;
    return task_ok(task);
}

void event_name_from_record(struct perf_file *file, const struct record *record)
{
    enum { UPDATE_NAME = 2 };
    struct cursor cursor = perf_file_cursor(file, record->body);
    uint64_t first = cursor_u64(&cursor);
    struct event *named = NULL;
    if (record->type == RECORD_EVENT_UPDATE && first == UPDATE_NAME)
        named = pointer_map_get(&file->events_by_id, cursor_u64(&cursor));
    if (record->type == RECORD_EVENT_TYPE)
        vector_each (event, &file->events)
            if (!named && !(*event)->name && (*event)->config == (int64_t)first)
                named = *event;
    struct bytes name = cursor_text(&cursor);
    if (named && name.size)
        named->name = pool_printable_within(&file->pool, (const char *)name.data, name.size);
}

static const char *name_from_numbers(struct perf_file *file, const struct event *event, struct task *task)
{
    static const char *const hardware[] = {
        "cycles",        "instructions", "cache-references",        "cache-misses",           "branches",
        "branch-misses", "bus-cycles",   "stalled-cycles-frontend", "stalled-cycles-backend", "ref-cycles"};
    static const char *const software[] = {"cpu-clock",        "task-clock",   "page-faults",  "context-switches",
                                           "cpu-migrations",   "minor-faults", "major-faults", "alignment-faults",
                                           "emulation-faults", "dummy",        "bpf-output"};
    uint64_t config = event->config;
    if (event->type == PERF_TYPE_HARDWARE && (uint32_t)config < LENGTH(hardware))
        return hardware[(uint32_t)config];
    if (event->type == PERF_TYPE_SOFTWARE && config < LENGTH(software))
        return software[config];
    const char *tracepoint = tracepoint_name(file, event, task);
    if (tracepoint)
        return tracepoint;
    if (event->type == PERF_TYPE_RAW)
        return pool_format(&file->pool, "r%" PRIx64, config);
    if (event->pmu)
        return pool_format(&file->pool, "%s/config=0x%" PRIx64 "/", event->pmu, config);
    return pool_format(&file->pool, "type%" PRId64 "/config=0x%" PRIx64 "/", event->type, config);
}

static const char *pmu_name(struct perf_file *file, const struct event *event)
{
    uint64_t type = event->type;
    if (type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE)
        type = (uint64_t)event->config >> 32 ? (uint64_t)event->config >> 32 : PERF_TYPE_RAW;
    vector_each (pmu, &file->pmus)
        if (pmu->type == type)
            return pmu->name;
    const char *slash = event->name ? strchr(event->name, '/') : NULL;
    if (type == PERF_TYPE_SOFTWARE || type == PERF_TYPE_TRACEPOINT)
        return type == PERF_TYPE_SOFTWARE ? "software" : "tracepoint";
    return slash && type >= PERF_TYPE_MAX ? pool_intern(&file->pool, event->name, slash - event->name) : NULL;
}

// "cpu_core/cycles:ppp/" and "cycles/period=9/u" are both "cycles"; "arm_spe_0/jitter=1/" is "arm_spe_0".
static const char *plain_name(struct pool *pool, const char *name)
{
    size_t size = strcspn(name, "/");
    if (name[size]) {
        const char *term = name + size + 1;
        size_t term_size = strcspn(term, ",/=");
        if (term_size && term[term_size] != '=' && *term != '@' && !starts_with(name, "cs_etm") &&
            !starts_with(name, "intel_pt") && !starts_with(name, "arm_spe")) {
            name = term;
            size = term_size;
        }
    }
    const char *colon = memrchr(name, ':', size);
    if (colon && colon + 1 + strspn(colon + 1, "ukhIGHpPSDWebR") >= name + size)
        size = colon - name;
    return pool_intern(pool, name, size);
}

struct name_uses {
    uint64_t key, uses;
};

static void finish_groups(struct perf_file *file)
{
    // If one member of a group asks for counters in its branch stacks, the stacks of all have them.
    vector_each (event, &file->events)
        file->events.items[(*event)->leader->index]->branch_sample_type |=
            (*event)->branch_sample_type & BRANCH_SAMPLE_COUNTERS;
    vector_each (item, &file->events) {
        struct event *event = *item;
        const struct event *leader = event->leader;
        event->branch_sample_type |= leader->branch_sample_type & BRANCH_SAMPLE_COUNTERS;
        event->is_only_read =
            event != leader && (leader->sample_type & PERF_SAMPLE_READ) && (leader->read_format & PERF_FORMAT_GROUP);
    }
}

size_t event_time_distance(const struct event *event)
{
    const uint64_t before = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID;
    return event->sample_type & PERF_SAMPLE_TIME ? 8 * __builtin_popcountll(event->sample_type & before) : 0;
}

static size_t common_time_distance(const struct perf_file *file)
{
    size_t distance = file->events.count ? event_time_distance(file->events.items[0]) : 0;
    vector_each (event, &file->events)
        if (event_time_distance(*event) != distance)
            return 0;
    return distance;
}

bool events_finish(struct perf_file *file, struct task *task)
{
    LOCAL_MAP(struct name_uses, names);
    vector_each (item, &file->events) {
        struct event *event = *item;
        file->is_timed &= event->has_sample_id && (event->sample_type & PERF_SAMPLE_TIME);
        event->pmu = pmu_name(file, event);
        if (!event->name && !(event->name = name_from_numbers(file, event, task)))
            return false;
        if (!event->leader)
            event->leader = event;
        event->plain_name = plain_name(&file->pool, event->name);
        event->is_off_cpu =
            event_is_software(event, PERF_COUNT_SW_BPF_OUTPUT) && same_text(event->plain_name, "offcpu-time");
        uint64_t key = hash_text(event->name, 0);
        __auto_type name = map_put(&names, &key);
        if (name && ++name->uses > 1)
            event->name = pool_format(&file->pool, "%s#%" PRIu64, event->name, name->uses);
    }
    finish_groups(file);
    file->source.time_distance = common_time_distance(file);
    return task_ok(task);
}

// All events put the id in the same place, so the first one tells where.
size_t event_id_distance(const struct perf_file *file, bool is_sample)
{
    const struct event *first = file->events.count > 1 ? file->events.items[0] : NULL;
    uint64_t fields = first ? first->sample_type : 0;
    if (!(fields & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)) || (!is_sample && !first->has_sample_id))
        return NO_EVENT_ID;
    uint64_t between = is_sample ? PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR
                                 : PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
    return fields & PERF_SAMPLE_IDENTIFIER ? 0 : 8 * __builtin_popcountll(fields & between);
}

const struct event *event_of_record(const struct perf_file *file, const struct record *record)
{
    const struct event *first = file->events.count ? file->events.items[0] : NULL;
    bool is_sample = record->type == PERF_RECORD_SAMPLE;
    size_t skipped = event_id_distance(file, is_sample);
    if (skipped == NO_EVENT_ID)
        return first;
    if (record->body.size < skipped + 8)
        return NULL;
    uint64_t id =
        load_u64(record->body.data + (is_sample ? skipped : record->body.size - skipped - 8), file->source.big_endian);
    const struct event *event = pointer_map_get(&file->events_by_id, id);
    return event || (id && is_sample) ? event : first;
}
