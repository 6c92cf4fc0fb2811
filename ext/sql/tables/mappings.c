#include "sql/table.h"
#include "symbols/dso.h"
#include "timeline/timeline.h"

static bool build_mappings(struct recording *recording, struct rows *rows, struct task *task)
{
    const struct timeline *timeline = recording_timeline(recording, task);
    if (!timeline)
        return false;
    vector_each (space, &timeline->spaces)
        vector_each (mapping, &(*space)->layers[LAYER_MAPPED].mappings)
            rows_add(rows, mapping);
    return true;
}

static void *locate_mapping(struct scan *scan)
{
    return *(struct mapping **)scan->row;
}

static struct dso *dso_of(const struct mapping *mapping)
{
    return mapping->is_anonymous && !mapping->is_code ? NULL : mapping->dso;
}

GETTER(mapping, pid, integer, mapping->pid < 0 ? UNKNOWN : mapping->pid)
GETTER(mapping, executable, integer, mapping->is_code)
GETTER(mapping, shared, integer, mapping->is_shared)
GETTER(mapping, path, text, pool_printable(&scan->recording->pool, mapping->path))
GETTER(mapping, dso, text, dso_of(mapping) ? mapping->dso->name : NULL)
GETTER(mapping, binary_id, integer,
       dso_of(mapping) && mapping->dso->has_code && dso_open(mapping->dso, scan->task) ? mapping->dso->binary_id
                                                                                       : UNKNOWN)

static const struct column columns[] = {
    COMPUTED("pid", INTEGER, get_pid, "the process that mapped it; NULL for the kernel"),
    MEMBER("time", INTEGER, struct mapping, time, "when; NULL if before the recording"),
    MEMBER("start_address", INTEGER, struct mapping, start, "its first address at run time"),
    MEMBER("end_address", INTEGER, struct mapping, end, "the address after its last"),
    MEMBER("file_offset", INTEGER, struct mapping, file_offset, "of its first byte"),
    COMPUTED("executable", INTEGER, get_executable, "1 if it holds code"),
    COMPUTED("shared", INTEGER, get_shared, "1 if it was mapped with MAP_SHARED"),
    COMPUTED("binary_id", INTEGER, get_binary_id, "the binary, in `binaries`"),
    COMPUTED("dso", TEXT, get_dso, "its short name"),
    COMPUTED("path", TEXT, get_path, "the file, or a name such as `[heap]`"),
    {0},
};

const struct table mappings_table = {
    "mappings",
    "Each mapping that was recorded. A later one hides what it overlaps, and a child inherits its parent's.",
    {{columns, locate_mapping}},
    .source = &(const struct row_source){sizeof(struct mapping *), build_mappings},
};
