// What the fuzzers of traces share. Their input is also the code, wherever the trace goes.
#pragma once

#include "trace/block_cache.h"

#include <sys/mman.h>

static inline void identify(void *context, struct trace_context *who, int64_t time, uint64_t position)
{
    (void)context, (void)position;
    who->moment = time;
    who->address_space = who->is_known = who->tid % 2;
}

static inline struct trace_code find_code(void *context, const struct trace_context *who, uint64_t ip)
{
    (void)who;
    const struct bytes *input = context;
    size_t offset = ip % (input->size + 64);
    return (struct trace_code){offset < input->size ? (struct bytes){input->data + offset, input->size - offset}
                                                    : (struct bytes){0}};
}

static inline const char *find_function(void *context, const struct trace_context *who, uint64_t ip)
{
    (void)context, (void)who;
    return ip % 4 ? "other" : "__switch_to";
}

// What the tables rely on: ids rise, each step's instructions lead to its end, and segments are whole.
static inline void check(const struct trace_step *step, int64_t *next_id, bool *is_in_segment)
{
    uint64_t ip = step->start;
    for (uint32_t left = step->count; left; left--)
        ip = step_instruction_after(step, ip);
    if (step->id < *next_id || ip != step->next || step->begins == *is_in_segment)
        abort();
    *next_id = step->id + step->count;
    *is_in_segment = !step->ends;
}

typedef void trace_visitor(const struct trace *trace, const struct trace_host *host, void *context, struct task *task);

static inline struct trace *read_trace(struct perf_file *file, struct task *task)
{
    struct trace *trace = trace_create(file);
    struct record_reader reader CLEANUP(record_reader_close);
    record_reader_open(&reader, &file->source, 0, UINT64_MAX, task);
    for (struct record record; record_read(&reader, &record);)
        trace_note_record(trace, &record, task);
    trace_finish(trace, task);
    return trace;
}

// Calls `visit` if the recording has trace to decode.
static inline void visit_trace(struct bytes recording, struct bytes code, trace_visitor *visit, void *context)
{
    int descriptor AUTO_CLOSE = memfd_create("recording", 0);
    LOCAL_TEXT(path);
    text_format(&path, "/proc/self/fd/%d", descriptor);
    struct task task = {0};
    bool is_written = file_write_at(descriptor, recording.data, recording.size, 0);
    struct perf_file *file = is_written ? perf_file_open(path.items, true, &task) : NULL;
    if (file) {
        struct trace *trace = read_trace(file, &task);
        struct block_cache blocks CLEANUP(block_cache_free) = {0};
        if (task_ok(&task) && trace_holds(trace, TRACE_OF_ANYTHING))
            visit(trace, &(struct trace_host){&code, identify, find_code, find_function, &blocks}, context, &task);
        trace_free(trace);
        perf_file_release(file);
    }
    memory_clear_failure();
}
