// Any bytes as a recording with ETM or SPE trace. The same bytes are the code, wherever the trace goes.
#include "trace/call_stacks.h"
#include "trace/decoder.h"
#include "trace/spe.h"

#include <sys/mman.h>

static void identify(void *context, struct trace_context *who, int64_t time, uint64_t position)
{
    (void)context, (void)position;
    who->moment = time;
    who->address_space = who->is_known = who->tid % 2;
}

static struct trace_code find_code(void *context, const struct trace_context *who, uint64_t ip)
{
    (void)who;
    const struct bytes *input = context;
    size_t offset = ip % (input->size + 64);
    return (struct trace_code){offset < input->size ? (struct bytes){input->data + offset, input->size - offset}
                                                    : (struct bytes){0}};
}

// What the tables rely on: ids rise, each step's instructions lead to its end, and segments are whole.
static void check(const struct trace_step *step, int64_t *next_id, bool *is_in_segment)
{
    uint64_t ip = step->start;
    for (uint32_t left = step->count; left; left--)
        ip = step_instruction_after(step, ip);
    if (step->id < *next_id || ip != step->next || step->begins == *is_in_segment)
        abort();
    *next_id = step->id + step->count;
    *is_in_segment = !step->ends;
}

static void read_steps(const struct trace *trace, void *reader, struct task *task)
{
    const struct trace_decoder *decoder = trace->decoder;
    struct call_stacks calls = {.keeps_finished = true};
    struct trace_filter one_thread = TRACE_FILTER_NONE;
    one_thread.tid = 101;
    int64_t next_id = FIRST_TRACE_ID;
    bool is_in_segment = false;
    vector_each (chunk, &trace->chunks) {
        struct trace_steps steps;
        bool is_wanted = decoder->start_chunk(reader, chunk, &TRACE_FILTER_NONE);
        while (is_wanted && decoder->read_steps(reader, &steps, task)) {
            for (const struct trace_step *step = steps.items; step < steps.items + steps.count; step++) {
                check(step, &next_id, &is_in_segment);
                call_stacks_begin_step(&calls, &steps, step);
                call_stacks_end_step(&calls, &steps, step);
            }
        }
        if (decoder->start_chunk(reader, chunk, &one_thread))
            decoder->read_steps(reader, &steps, task);
    }
    call_stacks_free(&calls);
}

static void read_samples(const struct trace *trace, void *reader, struct task *task)
{
    struct sample sample = {0};
    vector_each (chunk, &trace->chunks) {
        bool is_wanted = trace->decoder->start_chunk(reader, chunk, &TRACE_FILTER_NONE);
        while (is_wanted && trace->decoder->read_sample(reader, &sample, task)) {
            LOCAL_TEXT(json);
            spe_describe(sample.raw, &json);
        }
    }
}

static void read_trace(struct perf_file *file, struct bytes input, struct task *task)
{
    struct trace *trace = trace_create(file);
    struct trace_gaps gaps = {0};
    struct record_reader reader CLEANUP(record_reader_close);
    record_reader_open(&reader, &file->source, 0, UINT64_MAX, task);
    for (struct record record; record_read(&reader, &record);)
        trace_note_record(trace, &record, task);
    if (trace_finish(trace, task) && trace_holds(trace, TRACE_OF_ANYTHING)) {
        void *decoding = trace->decoder->create_reader(trace, &(struct trace_host){&input, identify, find_code}, &gaps);
        if (trace_holds(trace, TRACE_OF_STEPS))
            read_steps(trace, decoding, task);
        else
            read_samples(trace, decoding, task);
        trace->decoder->free_reader(decoding);
    }
    map_free(&gaps.counts);
    trace_free(trace);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int descriptor AUTO_CLOSE = memfd_create("recording", 0);
    LOCAL_TEXT(path);
    text_format(&path, "/proc/self/fd/%d", descriptor);
    struct task task = {0};
    struct perf_file *file = file_write_at(descriptor, data, size, 0) ? perf_file_open(path.items, true, &task) : NULL;
    if (file) {
        read_trace(file, (struct bytes){data, size}, &task);
        perf_file_release(file);
    }
    memory_clear_failure();
    return 0;
}
