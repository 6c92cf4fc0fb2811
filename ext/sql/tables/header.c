// What the header says: the machine, its CPUs and the events.
#include "counts/skid.h"
#include "sql/tables/shared_columns.h"

static bool build_header(struct recording *recording, struct rows *rows, struct task *task)
{
    (void)task;
    if (recording->dsos.elf_file)
        return rows_add(rows, (struct header_entry){"format", "elf"}) &&
               rows_add(rows, (struct header_entry){"arch", recording->arch->name});
    if (!rows_append(rows, recording->file->header.items, recording->file->header.count))
        return false;
    const struct selection *selection = recording->selection;
    return !selection->is_set || rows_add(rows, (struct header_entry){"filters", selection->description});
}

static bool build_cpus(struct recording *recording, struct rows *rows, struct task *task)
{
    (void)task;
    return rows_append(rows, recording->file->cpus.items, recording->file->cpus.count);
}

static bool build_events(struct recording *recording, struct rows *rows, struct task *task)
{
    (void)task;
    return rows_append(rows, recording->file->events.items, recording->file->events.count);
}

static const struct column header_columns[] = {
    MEMBER("key", TEXT, struct header_entry, key,
           "such as hostname, os_release, arch, cpu_description or command_line; `filters` if it was opened with any"),
    MEMBER("value", TEXT, struct header_entry, value, "its value"),
    {0},
};

const struct table header_table = {"header",
                                   "Facts about the recording and its machine.",
                                   {{header_columns}},
                                   .source = &(const struct row_source){sizeof(struct header_entry), build_header}};

static const struct column cpu_columns[] = {
    MEMBER("cpu", INTEGER, struct cpu, cpu, "the CPU's number"),
    MEMBER("core", INTEGER, struct cpu, core, "its core"),
    MEMBER("socket", INTEGER, struct cpu, socket, "its socket"),
    MEMBER("node", INTEGER, struct cpu, node, "its NUMA node"),
    {0},
};

const struct table cpus_table = {"cpus",
                                 "The CPUs of the recorded machine.",
                                 {{cpu_columns}},
                                 .source = &(const struct row_source){sizeof(struct cpu), build_cpus}};

static void *locate_event(struct scan *scan)
{
    return *(struct event **)scan->row;
}

static union cell get_leader(void *event, struct scan *scan)
{
    (void)scan;
    return text_cell(((const struct event *)event)->leader->name);
}

// By its attributes, or by the modifiers of its name, as in `cycles:ppu` and `cpu/cycles/k`.
static union cell get_modes(void *object, struct scan *scan)
{
    (void)scan;
    const struct event *event = object;
    const char *modifiers = event->name + strlen(event->name);
    while (modifiers > event->name && !strchr(":/", modifiers[-1]))
        modifiers--;
    size_t size = strcspn(modifiers, "#");
    if (modifiers == event->name || strspn(modifiers, "ukhIGHpPSDWebR") != size)
        size = 0;
    bool names_user = memchr(modifiers, 'u', size), names_kernel = memchr(modifiers, 'k', size);
    if (event->excludes_kernel || (names_user && !names_kernel))
        return text_cell(event->excludes_user ? "neither" : "user");
    if (event->excludes_user || (names_kernel && !names_user))
        return text_cell("kernel");
    return text_cell("both");
}

// NULL if none of the event's samples is moved.
static const struct event_skid *skid_of(const struct event *event, struct scan *scan)
{
    const struct event_skid *skid =
        scan->recording->corrects_skid ? event_skid(scan->recording, event, scan->task) : NULL;
    return skid && skid->samples ? skid : NULL;
}

GETTER(event, skid, text, skid_of(event, scan) ? stops_name(skid_of(event, scan)->stops) : NULL)
GETTER(event, skid_basis, text, skid_of(event, scan) ? skid_of(event, scan)->basis : NULL)

static const struct column event_columns[] = {
    MEMBER("name", TEXT, struct event, plain_name, "without PMU and modifiers: `cycles` for `cpu_core/cycles:ppp/`"),
    COMPUTED("group_leader", TEXT, get_leader, "the first event of its group; itself if it is in none"),
    MEMBER("pmu", TEXT, struct event, pmu, "the unit that counts it"),
    MEMBER("event_index", INTEGER, struct event, index, "its position in the recording, from 0"),
    MEMBER("type", INTEGER, struct event, type, "as in `perf_event_attr`"),
    MEMBER("config", INTEGER, struct event, config, "as in `perf_event_attr`"),
    MEMBER("sample_period", INTEGER, struct event, period, "the events between samples, if that was fixed"),
    MEMBER("frequency", INTEGER, struct event, frequency, "the samples a second, if that was fixed"),
    MEMBER("precise_ip", INTEGER, struct event, precision, "the precision asked for, from 0 to 3"),
    MEMBER("sample_type", INTEGER, struct event, sample_type, "the fields of its samples, as in `perf_event_attr`"),
    COMPUTED("skid", TEXT, get_skid,
             "where its samples land, from the slow access: on, after, first use, two of these, or unknown; NULL if "
             "none is moved. It takes a reading of the whole recording"),
    COMPUTED("skid_basis", TEXT, get_skid_basis, "what showed that"),
    COMPUTED("modes", TEXT, get_modes, "where it counts: user, kernel, both or neither"),
    MEMBER("config1", INTEGER, struct event, config1, "as in `perf_event_attr`"),
    MEMBER("config2", INTEGER, struct event, config2, "as in `perf_event_attr`"),
    {0},
};

const struct table events_table = {"events",
                                   "The events that were recorded.",
                                   {{event_column}, {event_columns, locate_event}},
                                   .source = &(const struct row_source){sizeof(struct event *), build_events}};
