#include "trace/trace.h"

#include "trace/chunks.h"
#include "trace/decoder.h"

struct trace *trace_create(struct perf_file *file)
{
    struct trace *trace = memory_zeroed(1, sizeof *trace);
    if (!trace)
        return NULL;
    trace->file = file;
    trace->queues = trace_queues_create();
    if (trace->queues)
        return trace;
    free(trace);
    return NULL;
}

static void free_loss_lists(loss_lists *lists)
{
    vector_each (list, lists)
        vector_free(&list->orders);
    map_free(lists);
}

void trace_free(struct trace *trace)
{
    if (!trace)
        return;
    trace_queues_free(trace->queues);
    vector_each (schedule, &trace->schedules)
        vector_free(&schedule->switches);
    map_free(&trace->schedules);
    map_free(&trace->threads);
    trace_units_free(&trace->units);
    vector_free(&trace->chunks);
    vector_free(&trace->losses);
    free_loss_lists(&trace->queue_losses);
    free_loss_lists(&trace->thread_losses);
    free(trace);
}

static bool note_thread_cpu(struct trace *trace, uint64_t tid, int64_t cpu)
{
    size_t known = trace->threads.count;
    struct thread_cpus *thread = map_put(&trace->threads, &tid);
    if (!thread)
        return false;
    if (trace->threads.count > known)
        thread->first_cpu = cpu;
    thread->has_migrated |= cpu != thread->first_cpu;
    return true;
}

static bool note_switch(struct trace *trace, const struct record *record, struct cursor *cursor)
{
    struct record_origin origin = record_origin(trace->file, record);
    if (origin.cpu == UNKNOWN || origin.time == UNKNOWN)
        return true;
    if (record->type == PERF_RECORD_SWITCH_CPU_WIDE && !note_thread_cpu(trace, origin.tid, origin.cpu))
        return false;
    trace->has_switch_records |= record->type != PERF_RECORD_ITRACE_START;
    bool is_out = record->type != PERF_RECORD_ITRACE_START && (record->misc & PERF_RECORD_MISC_SWITCH_OUT);
    struct thread_switch change = {origin.time, origin.tid, !is_out};
    if (record->type == PERF_RECORD_SWITCH && is_out) {
        change.tid = UNKNOWN;
    } else if (record->type == PERF_RECORD_ITRACE_START || is_out) {
        cursor_skip(cursor, 4);
        change.tid = (int32_t)cursor_u32(cursor);
    }
    uint64_t cpu = origin.cpu;
    struct cpu_schedule *schedule = map_put(&trace->schedules, &cpu);
    return schedule && vector_push(&schedule->switches, change);
}

static void note_tick_rate(struct tick_rate *rate, struct cursor *cursor)
{
    rate->shift = cursor_u64(cursor);
    rate->multiplier = cursor_u64(cursor);
    rate->zero = cursor_u64(cursor);
    rate->is_known = !cursor->overrun && rate->multiplier && rate->shift < 64;
    rate->cycles = cursor_u64(cursor);
    rate->mask = cursor_u64(cursor);
    cursor_skip(cursor, 1);
    rate->wraps = cursor_unsigned(cursor, 1);
}

static bool note_description(struct trace *trace, struct cursor *cursor)
{
    if (trace->decoder)
        return true;
    trace->decoder = trace_decoder_of_kind(cursor_u32(cursor));
    cursor_skip(cursor, 4);
    if (!trace->decoder || !trace->decoder->contents)
        return true;
    return trace->decoder->read_description(trace, cursor);
}

bool trace_note_record(struct trace *trace, const struct record *record, struct task *task)
{
    struct cursor cursor = perf_file_cursor(trace->file, record->body);
    switch (record->type) {
    case RECORD_AUXTRACE_INFO: return note_description(trace, &cursor);
    case RECORD_AUXTRACE: return trace_note_buffer(trace, record);
    case PERF_RECORD_AUX: return trace_note_fragment(trace, record);
    case RECORD_TIME_CONV: note_tick_rate(&trace->tick_rate, &cursor); break;
    case RECORD_AUX_HW_ID:
        trace_units_assign_id(&trace->units, record_origin(trace->file, record).cpu, cursor_u64(&cursor));
        break;
    case PERF_RECORD_ITRACE_START:
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE: return !trace->units.count || note_switch(trace, record, &cursor);
    default: break;
    }
    return task_ok(task);
}

bool trace_finish(struct trace *trace, struct task *task)
{
    vector_each (event, &trace->file->events)
        if (!trace->event && trace->units.count && (*event)->type == trace->units.pmu_type)
            trace->event = *event;
    // The tick rate leads to the scheduler's clock, and the recording does not say how that relates to another.
    trace->is_on_other_clock = trace->tick_rate.is_known && trace->event && trace->event->has_chosen_clock;
    trace->tick_rate.is_known &= !trace->is_on_other_clock;
    trace->has_timestamps = trace->tick_rate.is_known;
    vector_each (unit, &trace->units)
        trace->has_timestamps &= unit->has_usable_timestamps;
    trace_cut_chunks(trace, task);
    vector_each (schedule, &trace->schedules)
        (void)vector_sort_by(&schedule->switches, time);
    trace_queues_free(trace->queues);
    trace->queues = NULL;
    return task_ok(task);
}
