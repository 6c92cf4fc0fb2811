#include "sql/tables/shared_columns.h"

#include "counts/tally.h"
#include "perfdata/data_source.h"
#include "types/ownership.h"

static union cell get_event(void *object, struct scan *scan)
{
    (void)scan;
    const struct event *event = *(const struct event **)object;
    return text_cell(event ? event->name : NULL);
}

const struct column event_column[] = {
    COMPUTED("event", TEXT, get_event, "the event's name; different events never add up"), {0}};

#define PLACE_GETTER(member, kind, step)                                                                               \
    static union cell get_##member(void *object, struct scan *scan)                                                    \
    {                                                                                                                  \
        struct place *place = object;                                                                                  \
        step(place, scan->task);                                                                                       \
        return kind##_cell(place->member);                                                                             \
    }

PLACE_GETTER(binary_id, integer, place_with_address)
PLACE_GETTER(address, integer, place_with_address)
PLACE_GETTER(symbol, text, place_with_symbol)
PLACE_GETTER(symbol_address, integer, place_with_symbol)
PLACE_GETTER(symbol_offset, integer, place_with_symbol)
PLACE_GETTER(symbol_file, text, place_with_symbol_file)
PLACE_GETTER(source_file, text, place_with_line)
PLACE_GETTER(source_line, integer, place_with_line)
GETTER(place, access, text, place_with_instruction(place, scan->task) ? access_name(place->access) : NULL)
PLACE_GETTER(access_size, integer, place_with_instruction)

#define BINARY_COLUMNS                                                                                                 \
    COMPUTED("binary_id", INTEGER, get_binary_id,                                                                      \
             "the binary, by its build id or else its path; the same in every recording"),                             \
        MEMBER("dso", TEXT, struct place, dso_name, "the binary's short name")
#define FUNCTION_COLUMNS                                                                                               \
    COMPUTED("symbol", TEXT, get_symbol, "the function, demangled"),                                                   \
        COMPUTED("symbol_address", INTEGER, get_symbol_address, "the function's address in the binary")

const struct column place_columns[] = {
    BINARY_COLUMNS,
    COMPUTED("address", INTEGER, get_address, "the address in the binary, as objdump shows it"),
    FUNCTION_COLUMNS,
    COMPUTED("symbol_offset", INTEGER, get_symbol_offset, "bytes from the start of the function"),
    COMPUTED("symbol_file", TEXT, get_symbol_file, "the source file that defines the function"),
    COMPUTED("source_file", TEXT, get_source_file, "the source file of the innermost inlined code"),
    COMPUTED("source_line", INTEGER, get_source_line, "its line"),
    {0},
};

const struct column symbol_columns[] = {BINARY_COLUMNS, FUNCTION_COLUMNS, {0}};

const struct column access_columns[] = {
    COMPUTED("access", TEXT, get_access, "what the blamed instruction does to memory: load, store or load-store"),
    COMPUTED("access_size", INTEGER, get_access_size, "how many bytes it accesses"),
    {0},
};

const struct column blamed_columns[] = {
    COMPUTED("blamed_address", INTEGER, get_address,
             "the instruction that caused the sample, which the type and access columns describe; see [Skid](skid.md)"),
    COMPUTED("blamed_binary_id", INTEGER, get_binary_id, "its binary, which is not `binary_id` after some calls"),
    {0},
};

const struct column type_columns[] = {
    MEMBER("type", TEXT, struct typing, type, "the outermost type known"),
    MEMBER("type_offset", INTEGER, struct typing, type_offset, "bytes from the start of the type"),
    MEMBER("field", TEXT, struct typing, field, "the path to the innermost member; `[]` is an unknown index"),
    MEMBER("type_id", INTEGER, struct typing, type_id, "the type, by its name and layout; the same in every recording"),
    MEMBER("member_id", INTEGER, struct typing, member_id, "the member, in `type_members`"),
    {0},
};

const struct column type_reason_column[] = {
    MEMBER("type_reason", TEXT, struct typing, type_reason, "why `type` is NULL"), {0}};

const struct column global_name_column[] = {
    MEMBER("global_name", TEXT, struct typing, global_name, "the global variable, if `type` is a scalar"), {0}};

const struct column owner_columns[] = {
    MEMBER("owner", TEXT, struct owner, name,
           "the program's own member or variable that holds the memory; see [Owners](owners.md)"),
    MEMBER("owner_member_id", INTEGER, struct owner, member_id, "that member, in `type_members`"),
    MEMBER("owner_function", TEXT, struct owner, function, "the function that has it, if it is a local variable"),
    MEMBER("owner_reason", TEXT, struct owner, reason, "why `owner` is NULL"),
    {0},
};

const struct column type_size_columns[] = {
    MEMBER("type_size", INTEGER, struct typing, type_size, "the type's size in bytes"),
    MEMBER("field_type", TEXT, struct typing, field_type, "the member's own type"),
    MEMBER("field_size", INTEGER, struct typing, field_size, "the member's size in bytes"),
    {0},
};

static union cell get_total_weight(void *object, struct scan *scan)
{
    (void)scan;
    const struct measures *sums = object;
    return integer_cell(sums->weighed_samples ? (int64_t)sums->weight : UNKNOWN);
}

const struct column measure_columns[] = {
    MEMBER("samples", INTEGER, struct measures, samples, "how many samples"),
    MEMBER("exact_samples", INTEGER, struct measures, exact_samples, "how many of them are exact"),
    MEMBER("period", INTEGER, struct measures, period, "the sum of their periods"),
    COMPUTED("total_weight", INTEGER, get_total_weight, "the sum of their weights"),
    {0},
};

static union cell get_comm(void *stream, struct scan *scan)
{
    (void)scan;
    return text_cell(stream_with_timeline(stream) ? sample_comm(stream) : NULL);
}

const struct column thread_columns[] = {
    MEMBER("cpu", INTEGER, struct sample_stream, sample.cpu, "the CPU"),
    MEMBER("pid", INTEGER, struct sample_stream, sample.pid, "the process"),
    MEMBER("tid", INTEGER, struct sample_stream, sample.tid, "the thread"),
    COMPUTED("comm", TEXT, get_comm, "the thread's name at that time"),
    {0},
};

const struct column data_source_columns[] = {
    MEMBER("mem_op", TEXT, struct data_source, op, "load, store, prefetch or exec"),
    MEMBER("mem_level", TEXT, struct data_source, level, "L1, LFB, L2, L3, RAM and so on"),
    MEMBER("mem_hit", INTEGER, struct data_source, hit, "1 if the data was at that level, 0 if it missed there"),
    MEMBER("mem_snoop", TEXT, struct data_source, snoop, "none, hit, miss, hitm, fwd or peer"),
    MEMBER("mem_tlb", TEXT, struct data_source, tlb, "how the address was translated"),
    MEMBER("mem_locked", INTEGER, struct data_source, locked, "1 for a locked access"),
    MEMBER("mem_hops", INTEGER, struct data_source, hops,
           "0 another core, 1 another node, 2 another socket, 3 another board"),
    MEMBER("mem_remote", INTEGER, struct data_source, remote, "1 if the data came from another NUMA node"),
    {0},
};

void filter_trace(struct sample_stream *stream, const struct scan *scan)
{
    struct trace_filter *filter = &stream->trace_filter;
    filter->cpu = scan_wanted_integer(scan, "cpu");
    filter->tid = scan_wanted_integer(scan, "tid");
    scan_range(scan, "time", &filter->first_time, &filter->last_time);
    bool wants_trace = false;
    vector_each (event, &scan->recording->file->events)
        wants_trace |= (*event)->type >= PERF_TYPE_MAX && scan_allows(scan, "event", text_cell((*event)->name));
    if (!wants_trace)
        filter->last_id = 0;
}
