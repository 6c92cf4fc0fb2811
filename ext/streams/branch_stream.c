#include "streams/branch_stream.h"

#include "streams/trace_stream.h"

bool recording_has_branches(struct recording *recording, struct task *task)
{
    return recording_has_field(recording, PERF_SAMPLE_BRANCH_STACK) ||
           recording_trace(recording, TRACE_OF_ANYTHING, task);
}

void branch_stream_open(struct branch_stream *stream, struct recording *recording, struct slice slice,
                        struct task *task)
{
    *stream = (struct branch_stream){0};
    sample_stream_open(&stream->samples, recording, recording_has_branches(recording, task) ? slice : (struct slice){0},
                       task);
}

void branch_stream_close(struct branch_stream *stream)
{
    sample_stream_close(&stream->samples);
    call_stacks_free(&stream->calls);
}

struct place *branch_end_place(struct sample_stream *stream, int64_t ip)
{
    if (ip == UNKNOWN || !resolver_open(&stream->resolver, stream->recording, stream->task))
        return NULL;
    return place_at(resolve_any_code(&stream->resolver, sample_space(stream), stream->sample.moment, ip),
                    PLACE_OF_CODE);
}

static bool is_in_kernel(const struct place *place)
{
    const struct dso *dso = place->dso;
    return dso->kind == DSO_NOWHERE ? is_kernel_address(place->offset)
                                    : dso->kind == DSO_KERNEL || dso->kind == DSO_GUEST_KERNEL ||
                                          dso->kind == DSO_MODULE || dso->first_mapping.pid < 0;
}

const char *branch_end_mode(const struct place *place)
{
    return mode_name(is_in_kernel(place) ? MODE_KERNEL : MODE_USER);
}

enum branch_kind branch_entry_kind(const struct branch_entry *entry)
{
    // By PERF_BR_ number.
    static const uint8_t kinds[16] = {BRANCH_NONE,   BRANCH_JCC,   BRANCH_JMP,    BRANCH_JMP,
                                      BRANCH_CALL,   BRANCH_CALL,  BRANCH_RETURN, BRANCH_SYSCALL,
                                      BRANCH_SYSRET, BRANCH_CALL,  BRANCH_RETURN, BRANCH_IRET,
                                      BRANCH_HW_INT, BRANCH_ASYNC, BRANCH_NONE,   BRANCH_INT};
    return entry->flags & BRANCH_ABORTED ? BRANCH_TX_ABORT : kinds[entry->type];
}

enum branch_kind branch_kind_at(enum branch_kind given, struct place *from, struct place *to, struct task *task)
{
    if (given || !from || !place_with_instruction(from, task) || (to && !place_with_address(to, task)))
        return given;
    // An interrupt leaves from whatever instruction it met.
    bool enters_kernel = from->dso->kind == DSO_FILE && to && is_in_kernel(to);
    bool may_enter_kernel = from->branch_kind == BRANCH_SYSCALL || from->branch_kind == BRANCH_INT;
    return enters_kernel && !may_enter_kernel ? BRANCH_NONE : from->branch_kind;
}

// False if the filters leave the row out.
static bool show_traced(struct branch_stream *stream, const struct trace_step *step, bool is_beginning)
{
    struct branch *branch = &stream->branch;
    int64_t id = is_beginning && step->count ? step->id : step_last_id(step);
    sample_stream_show(&stream->samples, &step->context, stream->samples.traced->steps.cpu, id);
    if (is_beginning)
        stream->samples.sample.time = step->start_time;
    branch->sequence++;
    branch->from_ip = is_beginning ? UNKNOWN : (int64_t)step->last;
    branch->to_ip = is_beginning ? (int64_t)step->start : step->target;
    branch->kind = is_beginning ? BRANCH_NONE : step->kind;
    branch->trace_begin = is_beginning;
    branch->trace_end = !is_beginning && step->ends;
    branch->mispredicted = UNKNOWN;
    branch->cycles = stream->cycles ? stream->cycles : UNKNOWN;
    stream->cycles = 0;
    return sample_is_selected(&stream->samples);
}

static bool next_traced_branch(struct branch_stream *stream)
{
    struct branch *branch = &stream->branch;
    for (;;) {
        const struct trace_step *step =
            stream->begun_step ? stream->begun_step : sample_stream_next_step(&stream->samples);
        if (!step)
            return false;
        if (!stream->begun_step) {
            if (stream->samples.traced->starts_stream) {
                call_stacks_clear(&stream->calls);
                branch->instructions = stream->cycles = 0;
            }
            branch->depth = call_stacks_begin_step(&stream->calls, &stream->samples.traced->steps, step);
            if (step->begins) {
                stream->begun_step = step;
                branch->segment = step->id;
                branch->sequence = -1;
                if (show_traced(stream, step, true))
                    return true;
            }
        }
        stream->begun_step = NULL;
        stream->cycles += step->cycles;
        branch->instructions += step->count;
        branch->depth = call_stacks_end_step(&stream->calls, &stream->samples.traced->steps, step);
        if (step_ends_in_branch(step) && show_traced(stream, step, false))
            return true;
    }
}

bool branch_stream_next(struct branch_stream *stream)
{
    const struct sample *sample = &stream->samples.sample;
    struct branch *branch = &stream->branch;
    if (stream->samples.traced && trace_holds(stream->samples.traced->trace, TRACE_OF_STEPS))
        return next_traced_branch(stream);
    for (;;) {
        while (!stream->entries_left) {
            if (!sample_stream_next(&stream->samples))
                return next_traced_branch(stream);
            stream->entries_left = sample->branches.size / BRANCH_ENTRY_SIZE;
            *branch = (struct branch){.segment = sample->id, .sequence = -1, .instructions = UNKNOWN, .depth = UNKNOWN};
        }
        struct branch_entry entry =
            sample_branch(sample->branches, --stream->entries_left, stream->samples.recording->file->source.big_endian);
        if (!entry.from && !entry.to)
            continue;
        branch->sequence++;
        branch->from_ip = branch_entry_end(entry.from);
        branch->to_ip = branch_entry_end(entry.to);
        branch->kind = branch_entry_kind(&entry);
        bool is_judged = entry.flags & event_prediction_flags(sample->event);
        branch->mispredicted = is_judged ? entry.flags & BRANCH_MISPREDICTED : UNKNOWN;
        branch->cycles = entry.cycles ? entry.cycles : UNKNOWN;
        return true;
    }
}
