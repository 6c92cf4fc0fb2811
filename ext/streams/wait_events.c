#include "streams/wait_events.h"

// Bits of a tracepoint's common_flags.
enum { IN_HARD_INTERRUPT = 0x08, IN_SOFT_INTERRUPT = 0x10 };

// The fields that fill a wait_event's `value`, `subject` and `flags`.
static const struct known_tracepoint {
    const char *name;
    enum wait_topic topic;
    enum wait_event_kind kind;
    const char *value, *subject, *flags;
} known_tracepoints[] = {
    {"sched:sched_switch", TOPIC_SCHEDULER, WAIT_SWITCH, "prev_state", "prev_pid", "next_pid"},
    {"sched:sched_waking", TOPIC_SCHEDULER, WAIT_WAKING, NULL, "pid"},
    {"sched:sched_wakeup", TOPIC_SCHEDULER, WAIT_WAKING, NULL, "pid"},
    {"sched:sched_wakeup_new", TOPIC_SCHEDULER, WAIT_WAKING, NULL, "pid"},
    {"lock:contention_begin", TOPIC_LOCKS, WAIT_LOCK_BEGIN, "lock_addr", NULL, "flags"},
    {"lock:contention_end", TOPIC_LOCKS, WAIT_LOCK_END, "lock_addr"},
    {"syscalls:sys_enter_futex", TOPIC_LOCKS, WAIT_FUTEX_ENTER, "uaddr", "val", "op"},
    {"syscalls:sys_exit_futex", TOPIC_LOCKS, WAIT_FUTEX_EXIT, "ret"},
    // The call of Linux 6.7 has no operation, so it reads as 0, which is FUTEX_WAIT.
    {"syscalls:sys_enter_futex_wait", TOPIC_LOCKS, WAIT_FUTEX_ENTER, "uaddr"},
    {"syscalls:sys_exit_futex_wait", TOPIC_LOCKS, WAIT_FUTEX_EXIT, "ret"},
};

static bool find_field(struct perf_file *file, const struct event *event, const char *name,
                       struct tracepoint_field *field, struct task *task)
{
    if (name)
        *field = tracepoint_field(file, event, name, task);
    return !name || field->size;
}

static struct wait_role role_of_tracepoint(const struct wait_decoder *decoder, const struct event *event,
                                           const char *name, struct task *task)
{
    struct perf_file *file = decoder->recording->file;
    const struct known_tracepoint *known = known_tracepoints, *end = known + LENGTH(known_tracepoints);
    while (known < end && !same_text(known->name, name))
        known++;
    if (known == end || known->topic != decoder->topic || !(event->sample_type & PERF_SAMPLE_RAW))
        return (struct wait_role){WAIT_NONE};
    struct wait_role role = {known->kind, .is_in_waker = !same_text(name, "sched:sched_wakeup")};
    if (role.kind == WAIT_WAKING)
        role.flags = tracepoint_field(file, event, "common_flags", task);
    bool has_fields = find_field(file, event, known->value, &role.value, task) &&
                      find_field(file, event, known->subject, &role.subject, task) &&
                      find_field(file, event, known->flags, &role.flags, task);
    return has_fields ? role : (struct wait_role){WAIT_NONE};
}

static struct wait_role role_of_event(const struct wait_decoder *decoder, const struct event *event, const char *name,
                                      struct task *task)
{
    const uint64_t needed = PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
    if (decoder->topic == TOPIC_OFF_CPU_SAMPLES)
        return (struct wait_role){event->is_off_cpu ? WAIT_BLOCKED : WAIT_NONE};
    if ((event->sample_type & needed) != needed || !event_has_every_occurrence(event) || event->is_only_read)
        return (struct wait_role){WAIT_NONE};
    if (decoder->topic == TOPIC_SCHEDULER && event_is_software(event, PERF_COUNT_SW_CONTEXT_SWITCHES))
        return (struct wait_role){WAIT_SWITCH_SAMPLE};
    return role_of_tracepoint(decoder, event, name, task);
}

bool wait_decoder_open(struct wait_decoder *decoder, struct recording *recording, enum wait_topic topic,
                       struct task *task)
{
    *decoder = (struct wait_decoder){recording, topic};
    bool has_waking = false;
    LOCAL_MAP(struct pointer_entry, taken);
    vector_each (event, &recording->file->events) {
        const char *name = tracepoint_name(recording->file, *event, task);
        struct wait_role role = role_of_event(decoder, *event, name, task);
        // A tracepoint that was asked for twice tells of everything twice.
        uint64_t key = (uintptr_t)name;
        if (name && map_get(&taken, &key))
            role.kind = WAIT_NONE;
        if (name && role.kind)
            map_put(&taken, &key);
        has_waking |= role.kind && same_text(name, "sched:sched_waking");
        (void)vector_push(&decoder->roles, role);
    }
    // sched_wakeup, all that there is before Linux 4.3, follows each sched_waking.
    vector_each (role, &decoder->roles)
        if (has_waking && role->kind == WAIT_WAKING && !role->is_in_waker)
            role->kind = WAIT_NONE;
    return task_ok(task);
}

void wait_decoder_close(struct wait_decoder *decoder)
{
    vector_free(&decoder->roles);
}

const struct wait_role *wait_decoder_role(const struct wait_decoder *decoder, enum wait_event_kind kind)
{
    vector_each (role, &decoder->roles)
        if (role->kind == kind)
            return role;
    return NULL;
}

bool wait_decoder_uses(const struct wait_decoder *decoder, const struct event *event)
{
    return decoder->roles.items[event->index].kind || (decoder->topic == TOPIC_SCHEDULER && event->has_switch_records);
}

static int32_t narrow(int64_t id)
{
    return id == UNKNOWN ? -1 : (int32_t)id;
}

static enum waker_context waker_context(const struct wait_role *role, uint32_t flags)
{
    if (!(flags & (IN_HARD_INTERRUPT | IN_SOFT_INTERRUPT)))
        return WAKER_IS_THREAD;
    // sched_wakeup may fire in the interrupt by which the waker's CPU tells another.
    return role->is_in_waker ? WAKER_IS_INTERRUPT : WAKER_NOT_KNOWN;
}

static bool begins_wait(enum wait_event_kind kind)
{
    return kind != WAIT_WAKING && kind != WAIT_LOCK_END && kind != WAIT_FUTEX_EXIT;
}

static bool decode_sample(const struct wait_decoder *decoder, struct sample_stream *stream, const struct record *record,
                          struct wait_stacks *stacks, struct wait_event *out)
{
    const struct event *event = event_of_sample(stream, record);
    const struct wait_role *role = event ? &decoder->roles.items[event->index] : NULL;
    if (!role || !role->kind || !sample_stream_parse(stream, event, record))
        return false;
    const struct sample *sample = &stream->sample;
    bool big_endian = decoder->recording->file->source.big_endian;
    uint64_t time = sample->time;
    if (role->kind == WAIT_BLOCKED && !sample_stream_finish_off_cpu(stream))
        return false;
    *out = (struct wait_event){
        .time = time,
        .position = record->position,
        .value = tracepoint_number(&role->value, sample->raw, big_endian),
        .tid = narrow(sample->tid),
        .cpu = narrow(sample->cpu),
        .subject = (int32_t)tracepoint_number(&role->subject, sample->raw, big_endian),
        .flags = (uint32_t)tracepoint_number(&role->flags, sample->raw, big_endian),
        .pid = narrow(sample->pid),
        .kind = role->kind,
    };
    if (role->kind == WAIT_WAKING) {
        out->value = waker_context(role, out->flags);
    } else if (role->kind == WAIT_LOCK_BEGIN) {
        out->subject = (int32_t)sample->ip;
    } else if (role->kind == WAIT_FUTEX_EXIT) {
        out->value = tracepoint_signed_number(&role->value, sample->raw, big_endian);
    } else if (role->kind == WAIT_BLOCKED) {
        out->value = sample->period;
        out->flags = sample->time == UNKNOWN;
    }
    if (decoder->wants_stacks && begins_wait(role->kind))
        out->stack = wait_stacks_find(stacks, stream);
    return true;
}

static bool decode_switch(const struct wait_decoder *decoder, const struct record *record, struct wait_event *out)
{
    struct record_origin origin = record_origin(decoder->recording->file, record);
    *out = (struct wait_event){
        .time = origin.time,
        .position = record->position,
        .value = (record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT) != 0,
        .tid = narrow(origin.tid),
        .cpu = narrow(origin.cpu),
        .pid = narrow(origin.pid),
        .kind = record->misc & PERF_RECORD_MISC_SWITCH_OUT ? WAIT_SWITCH_OUT : WAIT_SWITCH_IN,
    };
    return origin.time != UNKNOWN;
}

bool wait_events_read(const struct wait_decoder *decoder, struct sample_stream *stream, struct wait_stacks *stacks,
                      wait_event_list *events)
{
    if (decoder->wants_stacks)
        wait_stacks_enter(stacks, stream);
    for (struct record record; record_read(&stream->reader, &record);) {
        if (!vector_reserve(events, events->count + 1))
            return false;
        struct wait_event *out = &events->items[events->count];
        if (record.type == PERF_RECORD_SAMPLE)
            events->count += decode_sample(decoder, stream, &record, stacks, out);
        else if (record_is_switch(&record) && decoder->topic == TOPIC_SCHEDULER)
            events->count += decode_switch(decoder, &record, out);
    }
    return task_ok(stream->task);
}
