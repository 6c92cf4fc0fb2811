// Any bytes as a recording with Intel PT, ETM or SPE trace.
#include "trace/call_stacks.h"
#include "trace/spe.h"
#include "trace/turns.h"
#include "traces.h"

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

static void read_turns(const struct trace *trace, const struct trace_host *host, struct task *task)
{
    struct call_stacks calls = {0};
    struct trace_turns *turns = trace_turns_create(trace, host, &TRACE_FILTER_NONE);
    for (struct trace_steps steps; trace_turns_read(turns, &steps, task);) {
        for (const struct trace_step *step = steps.items; step < steps.items + steps.count; step++) {
            call_stacks_begin_step(&calls, &steps, step);
            call_stacks_end_step(&calls, &steps, step);
        }
    }
    trace_turns_free(turns);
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

static void read_all(const struct trace *trace, const struct trace_host *host, void *context, struct task *task)
{
    (void)context;
    struct trace_gaps gaps = {0};
    void *reader = trace->decoder->create_reader(trace, host, &gaps);
    if (trace_holds(trace, TRACE_OF_STEPS))
        read_steps(trace, reader, task);
    else
        read_samples(trace, reader, task);
    trace->decoder->free_reader(reader);
    map_free(&gaps.counts);
    if (trace_needs_merging(trace))
        read_turns(trace, host, task);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    visit_trace((struct bytes){data, size}, (struct bytes){data, size}, read_all, NULL);
    return 0;
}
