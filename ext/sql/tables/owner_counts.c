#include "counts/owner_counts.h"

#include "sql/tables/shared_columns.h"

static void *locate_owner(struct scan *scan)
{
    return &((struct owner_count *)scan->row)->owner;
}

static void *locate_typing(struct scan *scan)
{
    return (void *)((struct owner_count *)scan->row)->typing;
}

static void *locate_sums(struct scan *scan)
{
    return &((struct owner_count *)scan->row)->sums;
}

static const struct column comm_column[] = {MEMBER("comm", TEXT, struct owner_count, key.comm, "the thread's name"),
                                            {0}};

const struct table owner_counts_table = {
    "owner_counts",
    "`samples` counted by event, thread name, owner and type. Samples with no owner are here too, by reason.",
    {{event_column},
     {comm_column},
     {owner_columns, locate_owner},
     {type_columns, locate_typing},
     {type_reason_column, locate_typing},
     {measure_columns, locate_sums}},
    .source = &owner_counts,
};
