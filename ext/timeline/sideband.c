#include "timeline/sideband.h"

#include "perfdata/features.h"
#include "perfdata/outline.h"
#include "timeline/mappings.h"
#include "trace/trace.h"

struct gathering {
    struct perf_file *file;
    struct pool *pool;
    struct timeline *timeline;
    VECTOR(struct thread_change) changes;
    struct mapping_records mappings;
    struct task *task;
};

// A record's fields, without the origin that ends it.
struct sideband_record {
    const struct record *record;
    struct cursor fields;
    uint64_t moment;
    int64_t time;
};

static const char *take_text(struct gathering *gathering, struct cursor *cursor)
{
    struct bytes text = cursor_text(cursor);
    return pool_intern(gathering->pool, (const char *)text.data, text.size);
}

static void read_comm(struct gathering *gathering, struct sideband_record *in)
{
    struct thread_change change = {
        in->moment, in->record->misc & PERF_RECORD_MISC_COMM_EXEC ? CHANGE_EXEC : CHANGE_COMM, .time = in->time};
    change.pid = (int32_t)cursor_u32(&in->fields);
    change.tid = (int32_t)cursor_u32(&in->fields);
    struct bytes comm = cursor_text(&in->fields);
    change.comm = pool_printable_within(gathering->pool, (const char *)comm.data, comm.size);
    (void)vector_push(&gathering->changes, change);
}

static void read_fork_or_exit(struct gathering *gathering, struct sideband_record *in)
{
    struct thread_change change = {.moment = in->moment};
    change.pid = (int32_t)cursor_u32(&in->fields);
    change.parent_pid = (int32_t)cursor_u32(&in->fields);
    change.tid = (int32_t)cursor_u32(&in->fields);
    change.parent_tid = (int32_t)cursor_u32(&in->fields);
    change.time = (int64_t)cursor_u64(&in->fields);
    bool is_described = (in->record->misc & PERF_RECORD_MISC_FORK_EXEC) || (!change.time && in->time == UNKNOWN);
    change.kind = in->record->type == PERF_RECORD_EXIT ? CHANGE_EXIT : is_described ? CHANGE_EXISTING : CHANGE_FORK;
    (void)vector_push(&gathering->changes, change);
}

static void read_mmap(struct gathering *gathering, struct sideband_record *in)
{
    enum { PROTECTION_EXECUTE = 4, FLAG_SHARED = 1 };
    uint16_t misc = in->record->misc;
    struct mapping_record entry = {
        {.moment = in->moment, .time = in->time, .is_code = !(misc & PERF_RECORD_MISC_MMAP_DATA)},
        .mode = misc & PERF_RECORD_MISC_CPUMODE_MASK};
    struct mapping *mapping = &entry.mapping;
    mapping->pid = (int32_t)cursor_u32(&in->fields);
    cursor_skip(&in->fields, 4);
    mapping->start = cursor_u64(&in->fields);
    if (__builtin_add_overflow(mapping->start, cursor_u64(&in->fields), &mapping->end))
        mapping->end = UINT64_MAX;
    mapping->file_offset = (int64_t)cursor_u64(&in->fields);
    if (in->record->type == PERF_RECORD_MMAP2) {
        struct cursor identity = cursor_over(cursor_take(&in->fields, 24, 1), in->fields.big_endian);
        if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
            uint64_t size = cursor_unsigned(&identity, 1);
            cursor_skip(&identity, 3);
            entry.build_id = build_id_from(cursor_take(&identity, size < 20 ? size : 20, 1));
        } else {
            mapping->device = (uint64_t)cursor_u32(&identity) << 32;
            mapping->device |= cursor_u32(&identity);
            mapping->inode = cursor_u64(&identity);
            // perf does not know it for the mappings that it describes itself, which have no time.
            mapping->generation = in->time == UNKNOWN ? 0 : cursor_u64(&identity);
        }
        uint32_t protection = cursor_u32(&in->fields);
        mapping->is_code &= !protection || (protection & PROTECTION_EXECUTE);
        mapping->is_shared = cursor_u32(&in->fields) & FLAG_SHARED;
    }
    mapping->path = take_text(gathering, &in->fields);
    gathering->timeline->unfinished_maps += (misc & PERF_RECORD_MISC_PROC_MAP_PARSE_TIMEOUT) != 0;
    entry.changes_before = gathering->changes.count;
    if (mapping->path)
        (void)vector_push(&gathering->mappings.records, entry);
}

static void read_ksymbol(struct gathering *gathering, struct sideband_record *in)
{
    struct mapping_record entry = {
        {.moment = in->moment, .time = in->time, .pid = -1, .is_code = true}, .mode = MODE_KERNEL, .is_symbol = true};
    entry.mapping.start = cursor_u64(&in->fields);
    entry.mapping.end = entry.mapping.start + cursor_u32(&in->fields);
    cursor_skip(&in->fields, 2);
    bool is_removed = cursor_unsigned(&in->fields, 2) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
    if ((entry.mapping.path = take_text(gathering, &in->fields)) && !is_removed)
        (void)vector_push(&gathering->mappings.records, entry);
}

static struct bytes keep(struct gathering *gathering, struct bytes bytes)
{
    const uint8_t *copy = arena_copy(&gathering->pool->arena, bytes.data, bytes.size);
    return (struct bytes){copy, copy ? bytes.size : 0};
}

static void read_deferred_callchain(struct gathering *gathering, struct sideband_record *in, int64_t tid)
{
    struct deferred_key key = {tid, cursor_u64(&in->fields)};
    struct deferred_callchain *chain = map_put(&gathering->timeline->deferred_callchains, &key);
    if (chain)
        chain->addresses = keep(gathering, cursor_take(&in->fields, cursor_u64(&in->fields), 8));
}

// One without old or new bytes tells of a trampoline that came or went, which is in no binary.
static void read_text_poke(struct gathering *gathering, struct sideband_record *in)
{
    struct text_poke poke = {cursor_u64(&in->fields), in->time == UNKNOWN ? 0 : in->time};
    uint64_t old_size = cursor_unsigned(&in->fields, 2), new_size = cursor_unsigned(&in->fields, 2);
    struct bytes before = cursor_take(&in->fields, old_size, 1), after = cursor_take(&in->fields, new_size, 1);
    if (!before.size || !after.size)
        return;
    poke.before = keep(gathering, before);
    poke.after = keep(gathering, after);
    (void)vector_push(&gathering->timeline->dsos->live_code.pokes, poke);
}

static bool is_known(uint32_t type)
{
    return type <= RECORD_CALLCHAIN_DEFERRED || (type >= RECORD_ATTR && type <= RECORD_LAST_OF_PERF) ||
           (type >= RECORD_FIRST_OF_SIMPLEPERF && type <= RECORD_LAST_OF_SIMPLEPERF);
}

static bool gather(struct gathering *gathering, const struct record *record)
{
    struct timeline *timeline = gathering->timeline;
    struct record_origin origin = record_origin(gathering->file, record);
    struct sideband_record in = {
        record, perf_file_cursor(gathering->file, (struct bytes){record->body.data, record->body.size - origin.size}),
        gathering->file->is_timed ? 0 : record->position, origin.time > 0 ? origin.time : UNKNOWN};
    if (gathering->file->is_timed && origin.time > 0)
        in.moment = origin.time;
    struct recorded_build_id build_id;
    switch (record->type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2: read_mmap(gathering, &in); break;
    case PERF_RECORD_COMM: read_comm(gathering, &in); break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT: read_fork_or_exit(gathering, &in); break;
    case PERF_RECORD_KSYMBOL: read_ksymbol(gathering, &in); break;
    case RECORD_CALLCHAIN_DEFERRED: read_deferred_callchain(gathering, &in, origin.tid); break;
    case PERF_RECORD_TEXT_POKE: read_text_poke(gathering, &in); break;
    case PERF_RECORD_THROTTLE: timeline->throttles++; break;
    case PERF_RECORD_LOST_SAMPLES:
        if (!(record->misc & LOST_SAMPLES_WERE_FILTERED))
            timeline->lost_samples += cursor_u64(&in.fields);
        break;
    case PERF_RECORD_LOST:
        cursor_skip(&in.fields, 8);
        timeline->lost_records += cursor_u64(&in.fields);
        break;
    case RECORD_BUILD_ID:
        if (build_id_record_parse(gathering->file, record->misc, record->body, &build_id))
            (void)vector_push(&gathering->mappings.build_ids, build_id);
        break;
    case RECORD_SIMPLEPERF_KALLSYMS:
        timeline->dsos->embedded_kallsyms = keep(gathering, cursor_take(&in.fields, cursor_u32(&in.fields), 1));
        break;
    case RECORD_AUXTRACE_INFO:
    case RECORD_AUXTRACE:
    case RECORD_AUX_HW_ID:
    case RECORD_TIME_CONV:
    case PERF_RECORD_AUX:
    case PERF_RECORD_ITRACE_START:
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE: return trace_note_record(timeline->trace, record, gathering->task);
    default: timeline->unknown_records += !is_known(record->type); break;
    }
    return !in.fields.overrun ||
           source_fail_at(&gathering->file->source, record->position, "it is too short for its type", gathering->task);
}

// simpleperf may keep the mappings that it found at the start in a feature section.
static bool gather_initial_mappings(struct gathering *gathering)
{
    struct perf_file *file = gathering->file;
    struct cursor records = perf_file_cursor(file, perf_file_feature(file, FEATURE_SIMPLEPERF_MAPS, gathering->task));
    while (file->is_simpleperf && cursor_left(&records)) {
        struct record record = {.type = cursor_u32(&records)};
        record.misc = cursor_unsigned(&records, 2);
        record.body = cursor_take(&records, cursor_unsigned(&records, 2) - RECORD_HEADER_SIZE, 1);
        bool is_wanted =
            record.type == PERF_RECORD_MMAP || record.type == PERF_RECORD_MMAP2 || record.type == PERF_RECORD_COMM;
        if (!records.overrun && is_wanted && !gather(gathering, &record))
            return false;
    }
    return task_ok(gathering->task);
}

static bool gather_stretch(struct gathering *gathering, struct stretch stretch, bool notes_checkpoints)
{
    struct record_reader reader CLEANUP(record_reader_close);
    record_reader_open(&reader, &gathering->file->source, stretch.first, stretch.stop, gathering->task);
    uint64_t next_checkpoint = notes_checkpoints ? 0 : UINT64_MAX;
    for (struct record record; record_read(&reader, &record);) {
        if (record.position >= next_checkpoint) {
            next_checkpoint = record.position + CHECKPOINT_DISTANCE;
            (void)vector_push(&gathering->timeline->checkpoints, record.position);
        }
        if (record.type != PERF_RECORD_SAMPLE && !gather(gathering, &record))
            return false;
    }
    return task_ok(gathering->task);
}

static bool gather_all(struct gathering *gathering, unsigned threads)
{
    struct outline outline CLEANUP(outline_free) = {0};
    if (!outline_make(&outline, &gathering->file->source, threads, gathering->task))
        return gather_stretch(gathering, (struct stretch){0, UINT64_MAX}, true);
    vector_each (checkpoint, &outline.checkpoints)
        (void)vector_push(&gathering->timeline->checkpoints, *checkpoint);
    vector_each (stretch, &outline.stretches)
        if (!gather_stretch(gathering, *stretch, false))
            return false;
    return true;
}

// Changes and mappings are two lists; where their moments tie, the file's order decides.
static bool replay(struct gathering *gathering)
{
    for (size_t i = 0; i < gathering->changes.count; i++)
        gathering->changes.items[i].order = i;
    if (!vector_sort_by(&gathering->changes, moment) || !vector_sort_by(&gathering->mappings.records, mapping.moment) ||
        !mappings_prepare(&gathering->mappings))
        return false;
    size_t done = 0;
    vector_each (entry, &gathering->mappings.records) {
        for (; done < gathering->changes.count; done++) {
            const struct thread_change *change = &gathering->changes.items[done];
            if (change->moment > entry->mapping.moment ||
                (change->moment == entry->mapping.moment && change->order >= entry->changes_before))
                break;
            timeline_apply(gathering->timeline, change);
        }
        if (!mappings_add(&gathering->mappings, entry, gathering->task))
            return false;
    }
    while (done < gathering->changes.count)
        timeline_apply(gathering->timeline, &gathering->changes.items[done++]);
    return task_ok(gathering->task) && mappings_finish(&gathering->mappings);
}

struct timeline *sideband_read(struct dso_set *dsos, unsigned threads, struct task *task)
{
    struct timeline *timeline = memory_zeroed(1, sizeof *timeline);
    if (!timeline)
        return NULL;
    timeline->dsos = dsos;
    timeline->trace = trace_create(dsos->file);
    struct gathering gathering = {dsos->file, &dsos->pool, timeline, .mappings = {timeline}, .task = task};
    struct thread_change idle = {.kind = CHANGE_COMM, .comm = pool_printable(&dsos->pool, "swapper")};
    bool is_read = timeline->trace && (!dsos->file->events.count || timeline_apply(timeline, &idle)) &&
                   gather_initial_mappings(&gathering) && gather_all(&gathering, threads) && replay(&gathering) &&
                   trace_finish(timeline->trace, task);
    vector_free(&gathering.changes);
    mapping_records_free(&gathering.mappings);
    if (is_read)
        return timeline;
    timeline_free(timeline);
    return NULL;
}
