// Any bytes as one queue of Intel PT. The first says where to cut it into buffers, which must not change a sound trace.
#include "trace/lane.h"
#include "traces.h"

enum { PMU = 8, TSC_BIT = 1 << 10, ATTRIBUTE_WORDS = 14, DESCRIPTION_WORDS = 17 };

static void add_record(struct text *recording, uint32_t type, const uint64_t *words, size_t count)
{
    struct perf_event_header header = {type, 0, sizeof header + count * sizeof *words};
    text_append(recording, (const char *)&header, sizeof header);
    text_append(recording, (const char *)words, count * sizeof *words);
}

// In the format of a pipe, with a buffer for each `buffer_size` bytes.
static void write_recording(struct text *recording, struct bytes stream, size_t buffer_size)
{
    const uint64_t attribute[ATTRIBUTE_WORDS] = {PMU | ATTRIBUTE_WORDS * 8ULL << 32, TSC_BIT};
    const uint64_t description[1 + DESCRIPTION_WORDS] = {AUXTRACE_INTEL_PT, PMU,        0, 1, 0, 1,
                                                         TSC_BIT,           [13] = 100, 2, 0, 20};
    const uint64_t header_size = 16, one_thread_on_any_cpu = 1ULL << 32;
    text_add(recording, "PERFILE2");
    text_append(recording, (const char *)&header_size, sizeof header_size);
    add_record(recording, RECORD_ATTR, attribute, LENGTH(attribute));
    add_record(recording, RECORD_AUXTRACE_INFO, description, LENGTH(description));
    for (size_t offset = 0; offset < stream.size; offset += buffer_size) {
        size_t size = stream.size - offset < buffer_size ? stream.size - offset : buffer_size;
        const uint64_t buffer[] = {size, offset, 0, one_thread_on_any_cpu, UINT32_MAX};
        add_record(recording, RECORD_AUXTRACE, buffer, LENGTH(buffer));
        text_append(recording, (const char *)stream.data + offset, size);
    }
}

// A chunk has its own ids and times, and finds its own way after a gap. The hash is of the rest, or 0 with a gap.
static void hash_steps(const struct trace *trace, const struct trace_host *host, void *context, struct task *task)
{
    uint64_t *hash = context;
    int64_t next_id = FIRST_TRACE_ID;
    bool is_in_segment = false;
    struct trace_gaps gaps = {0};
    struct trace_lane lane;
    trace_lane_open(&lane, trace, host, &gaps, &TRACE_FILTER_NONE);
    for (struct trace_steps steps; trace_lane_read_steps(&lane, &steps, task);) {
        for (const struct trace_step *step = steps.items; step < steps.items + steps.count; step++) {
            check(step, &next_id, &is_in_segment);
            const uint64_t facts[] = {step->start, step->next, step->target, step->kind, step->cycles, step->ends};
            *hash = hash_bytes(facts, sizeof facts, *hash);
        }
    }
    trace_lane_close(&lane);
    if (gaps.counts.count)
        *hash = 0;
    map_free(&gaps.counts);
    if (is_in_segment)
        abort();
}

// As when threads share the chunks out, or a filter skips some.
static void read_backwards(const struct trace *trace, const struct trace_host *host, void *context, struct task *task)
{
    enum { MOST_CHUNKS = 4 };
    (void)context;
    struct trace_filter filter = TRACE_FILTER_NONE;
    filter.first_time = 3000;
    void *reader = trace->decoder->create_reader(trace, host, NULL);
    for (size_t part = MOST_CHUNKS; part--;) {
        struct trace_steps steps;
        if (trace->decoder->start_chunk(reader, &trace->chunks.items[trace->chunks.count * part / MOST_CHUNKS],
                                        &filter))
            trace->decoder->read_steps(reader, &steps, task);
    }
    trace->decoder->free_reader(reader);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes input = {data, size};
    uint64_t whole_hash = 0, cut_hash = 0;
    LOCAL_TEXT(whole);
    LOCAL_TEXT(cut);
    if (!size)
        return 0;
    write_recording(&whole, input, size);
    write_recording(&cut, input, 8 * (1 + (size_t)data[0]));
    visit_trace((struct bytes){(const uint8_t *)whole.items, whole.count}, input, hash_steps, &whole_hash);
    visit_trace((struct bytes){(const uint8_t *)cut.items, cut.count}, input, hash_steps, &cut_hash);
    visit_trace((struct bytes){(const uint8_t *)cut.items, cut.count}, input, read_backwards, NULL);
    if (whole_hash != cut_hash)
        abort();
    return 0;
}
