#include "sql/tables/tables.h"

// In the order of the reference.
// clang-format off
#define EACH_TABLE(table) \
    table(samples) \
    table(instructions) \
    table(data_types) \
    table(owner_counts) \
    table(branches) \
    table(sample_counts) \
    table(place_counts) \
    table(symbol_counts) \
    table(branch_counts) \
    table(range_counts) \
    table(calls) \
    table(memory_counts) \
    table(memory_symbol_counts) \
    table(cachelines) \
    table(cacheline_accesses) \
    table(cacheline_conflicts) \
    table(memory_note) \
    table(stack_counts) \
    table(frame_counts) \
    table(call_counts) \
    table(off_cpu_counts) \
    table(latency_counts) \
    table(lock_counts) \
    table(allocation_counts) \
    table(frames) \
    table(inlines) \
    table(type_members) \
    table(layout_advice) \
    table(symbols) \
    table(events) \
    table(threads) \
    table(switches) \
    table(mappings) \
    table(binaries) \
    table(cpus) \
    table(header) \
    table(problems) \
    table(dtprof_tables) \
    table(dtprof_columns)
// clang-format on

#define DECLARE(name) extern const struct table name##_table;
#define POINT_TO(name) &name##_table,

EACH_TABLE(DECLARE)

const struct table *const all_tables[] = {EACH_TABLE(POINT_TO) NULL};
