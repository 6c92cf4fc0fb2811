// Branches, one by one and counted.
#include "counts/branch_counts.h"
#include "sql/tables/shared_columns.h"

struct branch_scan {
    struct scan scan;
    struct branch_stream stream;
    struct place *from, *to; // once they are needed
};

static struct branch_scan *own(struct scan *scan)
{
    return (struct branch_scan *)scan;
}

static bool open_branches(struct scan *scan)
{
    int64_t low, high;
    struct slice slice;
    scan_range(scan, "sample_id", &low, &high);
    if (!slice_around(scan->recording, low, high, &slice, scan->task))
        return false;
    branch_stream_open(&own(scan)->stream, scan->recording, slice, scan->task);
    filter_trace(&own(scan)->stream.samples, scan);
    scan->row = &own(scan)->stream.branch;
    return true;
}

static bool next_branch(struct scan *scan)
{
    struct branch_scan *branches = own(scan);
    if (!branch_stream_next(&branches->stream))
        return false;
    branches->from = branches->to = NULL;
    scan->position = hash_mix(hash_mix(0, branches->stream.branch.segment), branches->stream.branch.sequence);
    return true;
}

static void close_branches(struct scan *scan)
{
    branch_stream_close(&own(scan)->stream);
}

static void *locate_stream(struct scan *scan)
{
    return &own(scan)->stream.samples;
}

static void *locate_event(struct scan *scan)
{
    return &own(scan)->stream.samples.sample.event;
}

static struct place *find_end(struct scan *scan, struct place **place, int64_t ip)
{
    if (!*place)
        *place = branch_end_place(&own(scan)->stream.samples, ip);
    return *place;
}

static void *locate_from(struct scan *scan)
{
    return find_end(scan, &own(scan)->from, own(scan)->stream.branch.from_ip);
}

static void *locate_to(struct scan *scan)
{
    return find_end(scan, &own(scan)->to, own(scan)->stream.branch.to_ip);
}

static union cell get_label(void *object, struct scan *scan)
{
    struct place *place = object;
    place_with_label(place, scan->task);
    return text_cell(place->label);
}

static union cell get_target_label(void *object, struct scan *scan)
{
    struct place *place = object;
    if (place_with_symbol(place, scan->task) && place->is_local_entry)
        return text_cell(place->symbol);
    return get_label(place, scan);
}

static union cell get_mode(void *place, struct scan *scan)
{
    (void)scan;
    return text_cell(branch_end_mode(place));
}

static union cell get_kind(void *object, struct scan *scan)
{
    enum branch_kind kind = ((const struct branch *)object)->kind;
    // In a trace, a step of no kind ended without a branch.
    bool is_of_trace = ((const struct branch *)object)->depth != UNKNOWN;
    if (!kind && !is_of_trace)
        kind = branch_kind_at(kind, locate_from(scan), locate_to(scan), scan->task);
    return text_cell(branch_kind_name(kind));
}

static union cell get_flags(void *object, struct scan *scan)
{
    const struct branch *branch = object;
    const char *words[] = {branch->trace_begin ? "tr strt" : NULL, branch->trace_end ? "tr end" : NULL,
                           get_kind(object, scan).text};
    struct text *flags = scan_new_text(scan);
    for (size_t i = 0; i < LENGTH(words); i++) {
        text_add(flags, words[i] && flags->count ? " " : "");
        text_add(flags, words[i] ? words[i] : "");
    }
    return text_cell(flags->count ? flags->items : NULL);
}

#define FIELD(name, description) MEMBER(#name, INTEGER, struct branch, name, description)
#define KINDS "call, return, jcc, jmp, syscall, sysret, int, iret, async, hw int, tx abrt or vmentry"

static const struct column sample_id_column[] = {
    MEMBER("sample_id", INTEGER, struct sample_stream, sample.id, "the sample that holds it, in `samples`"), {0}};
static const struct column time_column[] = {
    MEMBER("time", INTEGER, struct sample_stream, sample.time, "nanoseconds, on the recording's clock"), {0}};
static const struct column from_label[] = {
    COMPUTED("addr_from", TEXT, get_label, "`symbol+0x3c`; with no symbol, the address or else the file offset in hex"),
    COMPUTED("from_mode", TEXT, get_mode, "`user` or `kernel`"),
    {0}};
static const struct column to_label[] = {
    COMPUTED("addr_to", TEXT, get_target_label,
             "the same for the target; on ppc64le, a function's local entry is just `symbol`"),
    COMPUTED("to_mode", TEXT, get_mode, "`user` or `kernel`"),
    {0}};

static const struct column order_columns[] = {
    FIELD(segment, "one branch stack, or one stretch of trace with no gap"),
    FIELD(sequence, "counts from 0 at the segment's oldest branch"),
    {0},
};

static const struct column ip_columns[] = {
    FIELD(from_ip, "the branch's address at run time; NULL where the hardware did not give it"),
    FIELD(to_ip, "its target's"),
    {0},
};

static const struct column detail_columns[] = {
    COMPUTED("kind", TEXT, get_kind, KINDS),
    FIELD(trace_begin, "1 where a trace starts"),
    FIELD(trace_end, "1 where it stops"),
    COMPUTED("flags", TEXT, get_flags, "the last three in `perf script`'s words, such as `tr end syscall`"),
    FIELD(mispredicted, "1 or 0, if the hardware says"),
    FIELD(cycles, "since the branch before"),
    FIELD(instructions, "in a trace, how many its CPU has run in this chunk, the branch included"),
    FIELD(depth, "in a trace, the thread's call depth after the branch; 0 at the start of the chunk"),
    {0},
};

const struct table branches_table = {
    "branches",
    "One row for each taken branch, from branch stacks, Intel PT, ETM or SPE. A segment's rows come in the order "
    "executed.",
    {{sample_id_column, locate_stream},
     {order_columns},
     {event_column, locate_event},
     {time_column, locate_stream},
     {thread_columns, locate_stream},
     {ip_columns},
     {place_columns, locate_from, "from_"},
     {place_columns, locate_to, "to_"},
     {from_label, locate_from},
     {to_label, locate_to},
     {detail_columns}},
    .scan_size = sizeof(struct branch_scan),
    .open = open_branches,
    .next = next_branch,
    .close = close_branches,
    .has_row_per_sample = true,
};

static void *locate_counted_from(struct scan *scan)
{
    return ((struct branch_count *)scan->row)->from;
}

static void *locate_counted_to(struct scan *scan)
{
    return ((struct branch_count *)scan->row)->to;
}

static const struct column count_keys[] = {
    MEMBER("comm", TEXT, struct branch_count, comm, "the thread's name"),
    MEMBER("kind", TEXT, struct branch_count, kind, KINDS),
    {0},
};

static const struct column count_sums[] = {
    MEMBER("branches", INTEGER, struct branch_count, branches, "how many were taken"),
    MEMBER("mispredicted", INTEGER, struct branch_count, mispredicted, "how many of them were mispredicted"),
    MEMBER("cycles", INTEGER, struct branch_count, cycles, "the sum of their cycles"),
    {0},
};

const struct table branch_counts_table = {
    "branch_counts",
    "`branches` counted by event, thread name, kind and both ends.",
    {{event_column},
     {count_keys},
     {place_columns, locate_counted_from, "from_"},
     {place_columns, locate_counted_to, "to_"},
     {from_label, locate_counted_from},
     {to_label, locate_counted_to},
     {count_sums}},
    .source = &branch_counts,
};
