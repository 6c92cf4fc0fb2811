#include "perfdata/features.h"

#include <inttypes.h>

enum { MOST_CPUS = 1 << 16 };

static const char *take_string(struct perf_file *file, struct cursor *cursor)
{
    struct bytes text = cursor_take(cursor, cursor_u32(cursor), 1);
    return text.size ? pool_printable_within(&file->pool, (const char *)text.data, text.size) : NULL;
}

static const char *describe(struct perf_file *file, const char *key, const char *value)
{
    if (!key || !value || !*value)
        return NULL;
    (void)vector_push(&file->header, (struct header_entry){key, value});
    return value;
}

static void describe_number(struct perf_file *file, const char *key, uint64_t value)
{
    describe(file, key, pool_format(&file->pool, "%" PRIu64, value));
}

bool build_id_record_parse(struct perf_file *file, uint16_t misc, struct bytes body, struct recorded_build_id *entry)
{
    struct cursor cursor = perf_file_cursor(file, body);
    cursor_skip(&cursor, 4);
    struct bytes id = cursor_take(&cursor, 24, 1), path = cursor_text(&cursor);
    if (cursor.overrun)
        return false;
    id.size = (misc & BUILD_ID_HAS_SIZE) && id.data[20] < 20 ? id.data[20] : 20;
    unsigned mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
    *entry = (struct recorded_build_id){pool_intern(&file->pool, (const char *)path.data, path.size), build_id_from(id),
                                        mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER};
    return entry->path;
}

static void read_build_ids(struct perf_file *file, struct cursor *cursor)
{
    while (cursor_left(cursor) >= RECORD_HEADER_SIZE) {
        cursor_skip(cursor, 4);
        uint16_t misc = cursor_unsigned(cursor, 2);
        struct bytes body = cursor_take(cursor, cursor_unsigned(cursor, 2) - RECORD_HEADER_SIZE, 1);
        struct recorded_build_id entry;
        if (!build_id_record_parse(file, misc, body, &entry) || !vector_push(&file->build_ids, entry))
            return;
    }
}

static void read_cpu_count(struct perf_file *file, struct cursor *cursor)
{
    uint32_t available = cursor_u32(cursor), online = cursor_u32(cursor);
    file->online_cpus = online;
    describe_number(file, "cpus_available", available);
    describe_number(file, "cpus_online", online);
    for (uint32_t cpu = 0; cpu < available && available <= MOST_CPUS; cpu++)
        if (!vector_push(&file->cpus, (struct cpu){cpu, UNKNOWN, UNKNOWN, UNKNOWN}))
            return;
}

static void read_command_line(struct perf_file *file, struct cursor *cursor)
{
    LOCAL_TEXT(line);
    for (uint32_t count = cursor_u32(cursor); count && !cursor->overrun; count--) {
        const char *word = take_string(file, cursor);
        text_format(&line, "%s%s", line.count ? " " : "", word ? word : "");
    }
    describe(file, "command_line", pool_printable(&file->pool, text_string(&line)));
}

static void read_event_names(struct perf_file *file, struct cursor *cursor)
{
    uint32_t count = cursor_u32(cursor), attribute_size = cursor_u32(cursor);
    for (uint32_t index = 0; index < count && !cursor->overrun; index++) {
        cursor_skip(cursor, attribute_size);
        uint32_t id_count = cursor_u32(cursor);
        const char *name = take_string(file, cursor);
        struct bytes ids = cursor_take(cursor, id_count, 8);
        struct event *event =
            ids.size ? pointer_map_get(&file->events_by_id, load_u64(ids.data, cursor->big_endian)) : NULL;
        if (!event && index < file->events.count)
            event = file->events.items[index];
        if (event && !event->name && name && *name)
            event->name = name;
    }
}

static int64_t take_topology_id(struct cursor *cursor)
{
    int32_t id = (int32_t)cursor_u32(cursor);
    return id < 0 || cursor->overrun ? UNKNOWN : id;
}

static void read_cpu_topology(struct perf_file *file, struct cursor *cursor)
{
    for (int sibling_lists = 0; sibling_lists < 2; sibling_lists++)
        for (uint32_t count = cursor_u32(cursor); count && !cursor->overrun; count--)
            cursor_skip(cursor, cursor_u32(cursor));
    vector_each (cpu, &file->cpus) {
        cpu->core = take_topology_id(cursor);
        cpu->socket = take_topology_id(cursor);
    }
}

static void read_numa_topology(struct perf_file *file, struct cursor *cursor)
{
    for (uint32_t count = cursor_u32(cursor); count && !cursor->overrun; count--) {
        uint32_t node = cursor_u32(cursor);
        cursor_skip(cursor, 16);
        char *list = (char *)take_string(file, cursor);
        while (list && *list >= '0' && *list <= '9') {
            uint64_t first = strtoull(list, &list, 10), last = *list == '-' ? strtoull(list + 1, &list, 10) : first;
            for (uint64_t cpu = first; cpu <= last && cpu < file->cpus.count && file->cpus.items[cpu].node == UNKNOWN;
                 cpu++)
                file->cpus.items[cpu].node = node;
            list += *list == ',';
        }
    }
}

static void read_pmu_names(struct perf_file *file, struct cursor *cursor)
{
    for (uint32_t count = cursor_u32(cursor); count && !cursor->overrun; count--) {
        struct pmu pmu = {.type = cursor_u32(cursor)};
        if (!(pmu.name = take_string(file, cursor)) || !vector_push(&file->pmus, pmu))
            return;
    }
}

static void read_groups(struct perf_file *file, struct cursor *cursor)
{
    for (uint32_t count = cursor_u32(cursor); count && !cursor->overrun; count--) {
        take_string(file, cursor);
        uint64_t leader = cursor_u32(cursor), members = cursor_u32(cursor);
        for (uint64_t index = leader;
             index < leader + members && index < file->events.count && !file->events.items[index]->leader; index++)
            file->events.items[index]->leader = file->events.items[leader];
    }
}

static void read_pmu_capabilities(struct perf_file *file, struct cursor *cursor)
{
    for (uint32_t count = cursor_u32(cursor); count && !cursor->overrun; count--) {
        const char *name = take_string(file, cursor);
        const char *value = take_string(file, cursor);
        file->lacks_precise_events |= same_text(name, "max_precise") && same_text(value, "0");
    }
}

static void read_clock_data(struct perf_file *file, struct cursor *cursor)
{
    cursor_skip(cursor, 8);
    uint64_t wall = cursor_u64(cursor), clock = cursor_u64(cursor);
    if (cursor->overrun)
        return;
    file->wall_clock_offset = (int64_t)(wall - clock);
    describe_number(file, "wall_time", wall);
}

// One line an event: "name,type,config".
static void name_simpleperf_events(struct perf_file *file, struct bytes lines)
{
    LOCAL_TEXT(copy);
    text_append(&copy, (const char *)lines.data, lines.size);
    char *rest = copy.items;
    for (size_t count = 0; rest && count < MOST_EVENTS; count++) {
        char *fields = strsep(&rest, "\n");
        const char *name = strsep(&fields, ","), *type = strsep(&fields, ",");
        vector_each (event, &file->events)
            if (fields && !(*event)->name && strtoull(type, NULL, 10) == (uint64_t)(*event)->type &&
                strtoull(fields, NULL, 10) == (uint64_t)(*event)->config)
                (*event)->name = pool_printable(&file->pool, name);
    }
}

static void read_simpleperf_meta(struct perf_file *file, struct cursor *cursor)
{
    file->is_simpleperf = true;
    while (cursor_left(cursor)) {
        struct bytes key = cursor_text(cursor), value = cursor_text(cursor);
        const char *name = pool_printable_within(&file->pool, (const char *)key.data, key.size);
        if (same_text(name, "event_type_info"))
            name_simpleperf_events(file, value);
        else
            describe(file, name, pool_printable_within(&file->pool, (const char *)value.data, value.size));
    }
}

static void read_feature(struct perf_file *file, enum feature feature, struct cursor *cursor)
{
    switch (feature) {
    case FEATURE_BUILD_ID: read_build_ids(file, cursor); break;
    case FEATURE_HOSTNAME: file->hostname = describe(file, "hostname", take_string(file, cursor)); break;
    case FEATURE_OS_RELEASE: file->os_release = describe(file, "os_release", take_string(file, cursor)); break;
    case FEATURE_VERSION: describe(file, "perf_version", take_string(file, cursor)); break;
    case FEATURE_ARCH: file->machine = describe(file, "arch", take_string(file, cursor)); break;
    case FEATURE_CPU_COUNT: read_cpu_count(file, cursor); break;
    case FEATURE_CPU_DESCRIPTION:
        file->cpu_description = describe(file, "cpu_description", take_string(file, cursor));
        break;
    case FEATURE_CPU_ID: file->cpu_id = describe(file, "cpu_id", take_string(file, cursor)); break;
    case FEATURE_TOTAL_MEMORY: describe_number(file, "total_memory_kb", cursor_u64(cursor)); break;
    case FEATURE_COMMAND_LINE: read_command_line(file, cursor); break;
    case FEATURE_EVENT_NAMES: read_event_names(file, cursor); break;
    case FEATURE_CPU_TOPOLOGY: read_cpu_topology(file, cursor); break;
    case FEATURE_NUMA_TOPOLOGY: read_numa_topology(file, cursor); break;
    case FEATURE_PMU_NAMES: read_pmu_names(file, cursor); break;
    case FEATURE_GROUPS: read_groups(file, cursor); break;
    case FEATURE_SAMPLE_TIME:
        describe_number(file, "first_sample_time", cursor_u64(cursor));
        describe_number(file, "last_sample_time", cursor_u64(cursor));
        break;
    case FEATURE_COMPRESSED: describe(file, "compression", "zstd"); break;
    case FEATURE_CPU_PMU_CAPABILITIES: read_pmu_capabilities(file, cursor); break;
    case FEATURE_CLOCK_DATA: read_clock_data(file, cursor); break;
    case FEATURE_SIMPLEPERF_META: read_simpleperf_meta(file, cursor); break;
    default: break;
    }
}

bool features_read(struct perf_file *file, struct task *task)
{
    describe(file, "format", file->is_pipe_format ? "pipe" : file->source.parts.count > 1 ? "directory" : "file");
    describe(file, "byte_order", file->source.big_endian ? "big" : "little");
    describe_number(file, "data_size", source_size(&file->source));
    for (int feature = FEATURE_BUILD_ID; feature < FEATURE_COUNT && task_ok(task); feature++) {
        bool is_other_tools = (feature >= FEATURE_SIMPLEPERF_FILES && feature <= FEATURE_SIMPLEPERF_MAPS) ||
                              (feature >= FEATURE_HIPERF_FILES && feature <= FEATURE_LAST_OF_HIPERF_FACTS);
        if (feature <= FEATURE_CLOCK_DATA || feature == FEATURE_SIMPLEPERF_META) {
            struct cursor cursor = perf_file_cursor(file, perf_file_feature(file, feature, task));
            if (cursor_left(&cursor))
                read_feature(file, feature, &cursor);
        } else if (feature > FEATURE_LAST_OF_PERF && !is_other_tools) {
            file->unknown_features += file->sections[feature].size || file->features[feature].size;
        }
    }
    return task_ok(task);
}
