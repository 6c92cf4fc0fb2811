#include "counts/owner_counts.h"
#include "counts/type_counts.h"
#include "perfdata/tracepoints.h"
#include "sql/engine/filter.h"
#include "sql/tables/sample_scan.h"
#include "trace/spe.h"

#include <inttypes.h>

static struct sample_scan *own(struct scan *scan)
{
    return (struct sample_scan *)scan;
}

static bool open_samples(struct scan *scan)
{
    int64_t low, high;
    struct slice slice;
    scan_range(scan, "id", &low, &high);
    if (!slice_around(scan->recording, low, high, &slice, scan->task))
        return false;
    sample_stream_open(&own(scan)->stream, scan->recording, slice, scan->task);
    own(scan)->stream.has_instruction_samples = true;
    filter_trace(&own(scan)->stream, scan);
    scan->row = &own(scan)->stream.sample;
    return true;
}

static bool next_sample(struct scan *scan)
{
    struct sample_scan *samples = own(scan);
    if (!sample_stream_next(&samples->stream))
        return false;
    samples->place = NULL;
    samples->blame = (struct blame){0};
    samples->typing = NULL;
    samples->stack = NULL;
    samples->owner.name = samples->owner.reason = NULL;
    scan->position = samples->stream.sample.id;
    return true;
}

static size_t skip_samples(struct scan *scan, uint64_t *positions, size_t most)
{
    struct sample_stream *stream = &own(scan)->stream;
    size_t count = 0;
    while (count < most && sample_stream_next(stream))
        positions[count++] = stream->sample.id;
    return count;
}

static void close_samples(struct scan *scan)
{
    sample_stream_close(&own(scan)->stream);
    vector_free(&own(scan)->chain);
}

static void *locate_stream(struct scan *scan)
{
    return &own(scan)->stream;
}

static void *locate_event(struct scan *scan)
{
    return &own(scan)->stream.sample.event;
}

static void *locate_place(struct scan *scan)
{
    struct sample_scan *samples = own(scan);
    if (!samples->place && stream_with_timeline(&samples->stream))
        samples->place = place_at(sample_location(&samples->stream), PLACE_OF_CODE);
    return samples->place;
}

static struct data_access data_access(struct scan *scan)
{
    struct sample_stream *stream = &own(scan)->stream;
    bool is_ready = stream->sample.data_address != UNKNOWN && stream_with_timeline(stream) &&
                    recording_add_static_layers(scan->recording, scan->task);
    return is_ready ? sample_data_access(stream) : (struct data_access){0};
}

// A scan that has come this far will probably go on, and functions are analysed sooner in order and on several threads.
static void prepare_long_scan(struct scan *scan)
{
    enum { SHARE = 256, FEWEST_ROWS = 200 };
    uint64_t enough = FEWEST_ROWS + recording_most_rows(scan->recording) / SHARE;
    if (scan->filters->count || ++own(scan)->blamed_rows != enough)
        return;
    if (!own(scan)->reads_owners || expect_all_owners(scan->recording, scan->task))
        prepare_sampled_types(scan->recording, scan->task);
}

static void *locate_blamed(struct scan *scan)
{
    struct sample_scan *samples = own(scan);
    if (!samples->blame.place && !samples->blame.reason && locate_place(scan)) {
        prepare_long_scan(scan);
        samples->blame = blame_sample(&samples->stream, samples->place);
    }
    return samples->blame.place;
}

static void *locate_typing(struct scan *scan)
{
    struct sample_scan *samples = own(scan);
    if (!samples->typing && locate_place(scan)) {
        struct data_access access = data_access(scan);
        locate_blamed(scan);
        samples->typing = blame_typing(samples->blame, samples->place, &access, scan->task);
    }
    return (void *)samples->typing;
}

static const struct stack *current_stack(struct scan *scan)
{
    struct sample_scan *samples = own(scan);
    if (!samples->stack && recording_has_stacks(scan->recording))
        samples->stack = stack_of_sample(&samples->stream, &samples->chain);
    return samples->stack;
}

static void *locate_owner(struct scan *scan)
{
    struct sample_scan *samples = own(scan);
    if (samples->owner.name || samples->owner.reason)
        return &samples->owner;
    samples->reads_owners = true;
    if (!locate_place(scan) || !expect_owners(samples->place, scan->task) || !locate_typing(scan))
        return NULL;
    struct charge charge = {samples->place, samples->blame, samples->typing};
    bool needs_stack = owner_needs_stack(scan->recording, &charge, scan->task);
    samples->owner = owner_of_charge(scan->recording, &charge, needs_stack ? current_stack(scan) : NULL, scan->task);
    return &samples->owner;
}

static void *locate_source(struct scan *scan)
{
    own(scan)->source = data_source_decode(own(scan)->stream.sample.data_src);
    return &own(scan)->source;
}

GETTER(sample, wall_time, integer,
       sample->time == UNKNOWN || scan->recording->file->wall_clock_offset == UNKNOWN
           ? UNKNOWN
           : (int64_t)((uint64_t)sample->time + scan->recording->file->wall_clock_offset))
GETTER(sample, mode, text, mode_name(sample->mode))
GETTER(sample, exact, integer, sample_is_exact(scan->recording, sample))
GETTER(sample, line_address, integer,
       sample->data_address == UNKNOWN ? UNKNOWN : sample->data_address & -scan->recording->cacheline_size)
GETTER(sample, pipeline_latency, integer,
       scan->recording->arch->third_weight_is_pipeline_latency ? sample->third_weight : UNKNOWN)

static union cell get_stack_id(void *sample, struct scan *scan)
{
    (void)sample;
    const struct stack *stack = current_stack(scan);
    return integer_cell(stack ? stack->id : UNKNOWN);
}

static union cell get_data_symbol(void *sample, struct scan *scan)
{
    (void)sample;
    return text_cell(data_symbol_at(data_access(scan).data, scan->task));
}

static union cell get_payload(void *object, struct scan *scan)
{
    const struct sample *sample = object;
    struct text *json = scan_new_text(scan);
    if (sample->is_traced && sample->raw.size) {
        spe_describe(sample->raw, json);
        return text_cell(text_string(json));
    }
    bool is_known = sample->raw.size && sample->event->type == PERF_TYPE_TRACEPOINT &&
                    tracepoint_payload(scan->recording->file, sample->event, sample->raw, json, scan->task);
    return text_cell(is_known ? text_string(json) : NULL);
}

static union cell get_registers(void *object, struct scan *scan)
{
    const struct sample *sample = object;
    const struct register_block *block =
        sample->interrupt_registers.mask ? &sample->interrupt_registers : &sample->user_registers;
    const char *name = scan->recording->arch->register_names ? scan->recording->arch->register_names : "";
    struct text *json = scan_new_text(scan);
    for (unsigned number = 0; number < 64 && block->mask >> number; number++) {
        int size = (int)strcspn(name, " ");
        uint64_t value;
        if (register_block_get(block, number, scan->recording->file->source.big_endian, &value)) {
            text_format(json, size ? "%c\"%.*s" : "%c\"%.*sr%u", json->count ? ',' : '{', size, name, number);
            text_format(json, "\":%" PRId64, (int64_t)value);
        }
        name += size + (name[size] == ' ');
    }
    text_add(json, "}");
    return text_cell(block->mask ? text_string(json) : NULL);
}

#define FIELD(name, description) MEMBER(#name, INTEGER, struct sample, name, description)

static const struct column id_column[] = {FIELD(id, "unique within the recording, and not dense"), {0}};

static const struct column time_columns[] = {
    FIELD(time, "nanoseconds, on the recording's clock"),
    COMPUTED("wall_time", INTEGER, get_wall_time, "nanoseconds of Unix time, if recorded with `-k`"),
    {0},
};

static const struct column event_columns[] = {
    FIELD(period, "how many events the sample stands for"),
    COMPUTED("mode", TEXT, get_mode, "user, kernel, hypervisor, guest-user or guest-kernel"),
    FIELD(ip, "the instruction's address at run time"),
    COMPUTED("exact", INTEGER, get_exact, "1 if the hardware or the kernel gives `ip` as the instruction of the event"),
    {0},
};

static const struct column data_columns[] = {
    COMPUTED("stack_id", INTEGER, get_stack_id, "the call stack, in `frames`"),
    FIELD(data_address, "the address accessed"),
    COMPUTED("line_address", INTEGER, get_line_address, "the start of its cache line"),
    FIELD(physical_address, "its physical address"),
    FIELD(data_page_size, "the size of its page"),
    COMPUTED("data_symbol", TEXT, get_data_symbol, "the global variable there"),
    FIELD(weight, "the access's cost, usually in cycles"),
    FIELD(instruction_latency, "cycles from dispatch to retirement; for SPE, to issue"),
    COMPUTED("pipeline_latency", INTEGER, get_pipeline_latency, "cycles in the pipeline stage, on POWER"),
    FIELD(data_src, "where the data came from, as the kernel encodes it"),
    {0},
};

static const struct column json_columns[] = {
    COMPUTED("payload", TEXT, get_payload, "JSON: a tracepoint's fields, or an SPE record's events"),
    COMPUTED("registers", TEXT, get_registers, "JSON: the registers at the interrupt (`-I`), or else the user's"),
    {0},
};

const struct table samples_table = {
    "samples",
    "One row for each sample, each instruction in an Intel PT or ETM trace and each SPE record, in the order of the "
    "file.",
    {{id_column},
     {event_column, locate_event},
     {time_columns},
     {thread_columns, locate_stream},
     {event_columns},
     {place_columns, locate_place},
     {type_columns, locate_typing},
     {type_reason_column, locate_typing},
     {access_columns, locate_blamed},
     {data_columns},
     {data_source_columns, locate_source},
     {json_columns},
     {blamed_columns, locate_blamed},
     {global_name_column, locate_typing},
     {owner_columns, locate_owner}},
    .scan_size = sizeof(struct sample_scan),
    .open = open_samples,
    .next = next_sample,
    .close = close_samples,
    .skip = skip_samples,
    .bulk = &sample_bulk_reader,
    .sorted_by = "id",
    .has_row_per_sample = true,
};
