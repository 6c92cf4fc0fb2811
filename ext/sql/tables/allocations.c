// The kernel's allocations, by call site.
#include "counts/allocation_counts.h"
#include "sql/tables/shared_columns.h"

static void *locate_place(struct scan *scan)
{
    return ((struct allocation_count *)scan->row)->place;
}

#define FIELD(name, type, member, description) MEMBER(name, type, struct allocation_count, member, description)

static const struct column columns[] = {
    FIELD("call_site", INTEGER, key.call_site, "where the allocator returns to, at run time"),
    FIELD("flags", TEXT, flag_words, "the GFP flags, in the kernel's words"),
    FIELD("allocations", INTEGER, allocations, "how many succeeded"),
    FIELD("failures", INTEGER, failures, "how many gave NULL; they count nowhere else"),
    FIELD("bytes_requested", INTEGER, bytes_requested, "the bytes asked for"),
    FIELD("bytes_allocated", INTEGER, bytes_allocated, "the bytes given, after rounding up"),
    {0},
};

const struct table allocation_counts_table = {
    "allocation_counts",
    "The kernel's slab allocations, counted by event, call site and flags. The symbol and line are those of the call.",
    {{event_column}, {columns}, {place_columns, locate_place}},
    .source = &allocation_counts};
