#include "counts/off_cpu.h"

#include "streams/blind_spots.h"
#include "streams/time_order.h"

static const char runnable_state[] = "R", interrupt_waker[] = "[interrupt]";

// One tid, as far as the events so far tell.
struct scheduled_thread {
    int64_t key;
    struct span_cache span; // while it holds, so does the name
    struct latency_count latency;

    enum { NOT_SEEN, ON_CPU, OFF_CPU } phase;
    // A switch may be told by a tracepoint, a sample and a record, in that order. This is the last that told of it.
    enum wait_event_kind told_by;
    uint64_t stopped_at, runnable_at;
    int64_t stopped_on; // the CPU
    struct off_cpu_key wait;

    // A recording of some threads also names those that they wake and make way for, and misses when those run. So a
    // delay that comes before a thread's first stop is kept here until that stop shows that the thread is followed.
    struct wait_sums first_delays;
    bool has_stopped;
};

// In a pid namespace, a tracepoint's fields have the host's tids, and records have the namespace's.
struct host_tid {
    int64_t key, tid;
};

struct scheduler {
    struct wait_decoder decoder;
    struct blind_spots blind;
    struct resolver resolver;
    const struct selector *selector;
    const struct flag_words *state_words;
    uint64_t sleeping_states, dead_states;
    pointer_map state_names;
    struct pool names; // its own, since pairing runs beside other threads
    MAP(struct scheduled_thread) threads;
    MAP(struct host_tid) host_tids;
    MAP(struct off_cpu_count) waits;
    VECTOR(struct latency_count) latencies;
    bool counts_stacks;
};

static void scheduler_free(struct scheduler *scheduler)
{
    wait_decoder_close(&scheduler->decoder);
    blind_spots_free(&scheduler->blind);
    map_free(&scheduler->state_names);
    pool_free(&scheduler->names);
    map_free(&scheduler->threads);
    map_free(&scheduler->host_tids);
    map_free(&scheduler->waits);
    vector_free(&scheduler->latencies);
}

// The bits have moved between releases, as has the one above them that marks a preemption. The letters have not.
static void learn_states(struct scheduler *scheduler)
{
    const struct wait_role *role = wait_decoder_role(&scheduler->decoder, WAIT_SWITCH);
    const struct flag_words *words = role ? role->value.words : NULL;
    static const struct flag_word lasting_letters[] = {{1, "S"}, {2, "D"}, {4, "T"}, {8, "t"}, {16, "X"}, {32, "Z"}};
    static const struct flag_words lasting = {"prev_state", 0xff, "|", NULL, lasting_letters, LENGTH(lasting_letters)};
    if (!words) {
        words = &lasting;
        scheduler->sleeping_states = lasting.mask;
    }
    scheduler->state_words = words;
    for (const struct flag_word *entry = words->items; entry < words->items + words->count; entry++) {
        scheduler->sleeping_states |= entry->value;
        if (same_text(entry->word, "X") || same_text(entry->word, "Z") || same_text(entry->word, "x"))
            scheduler->dead_states |= entry->value;
    }
}

static const char *state_name(struct scheduler *scheduler, uint64_t state)
{
    struct pointer_entry *entry = map_put(&scheduler->state_names, &state);
    if (entry && !entry->value) {
        LOCAL_TEXT(name);
        flag_words_spell(scheduler->state_words, state, &name);
        entry->value = (void *)pool_intern(&scheduler->names, text_string(&name), name.count);
    }
    return entry ? entry->value : NULL;
}

static struct wait_sums *sums_of_wait(struct scheduler *scheduler, const struct off_cpu_key *wait)
{
    struct off_cpu_count *count = map_put(&scheduler->waits, wait);
    return count ? &count->sums : NULL;
}

static void count_wait(struct scheduler *scheduler, struct wait_sums *sums, uint64_t start, uint64_t end)
{
    bool is_measured = start != NEVER && end != NEVER && !blind_spots_overlap(&scheduler->blind, ANY_CPU, start, end);
    wait_sums_count(sums, scheduler->selector, start, end, is_measured);
}

static bool is_selected(const struct scheduler *scheduler, const struct thread_name *thread, int64_t cpu)
{
    const struct selector *selector = scheduler->selector;
    return !selector || (selector_allows_thread(selector, thread->pid, thread->tid, thread->comm) &&
                         selector_allows_cpu(selector, cpu));
}

static void count_time_off_cpu(struct scheduler *scheduler, const struct scheduled_thread *thread, uint64_t end)
{
    if (thread->phase != OFF_CPU || !is_selected(scheduler, &thread->wait.thread, thread->stopped_on))
        return;
    struct wait_sums *sums = sums_of_wait(scheduler, &thread->wait);
    if (sums)
        count_wait(scheduler, sums, thread->stopped_at, end);
}

static void count_delay(struct scheduler *scheduler, struct scheduled_thread *thread, uint64_t end, int64_t cpu)
{
    bool has_waited = thread->runnable_at != NEVER || (thread->phase == OFF_CPU && end != NEVER);
    struct wait_sums *sums = thread->has_stopped ? &thread->latency.sums : &thread->first_delays;
    if (has_waited && is_selected(scheduler, &thread->latency.thread, cpu))
        count_wait(scheduler, sums, thread->runnable_at, end);
}

// `start` is the event by which the thread runs again, or NULL if that was not seen.
static void end_wait(struct scheduler *scheduler, struct scheduled_thread *thread, const struct wait_event *start)
{
    uint64_t time = start ? start->time : NEVER;
    if (scheduler->counts_stacks)
        count_time_off_cpu(scheduler, thread, time);
    else
        count_delay(scheduler, thread, time, start ? start->cpu : UNKNOWN);
    thread->phase = ON_CPU;
    thread->runnable_at = NEVER;
}

static void end_thread(struct scheduler *scheduler, struct scheduled_thread *thread)
{
    end_wait(scheduler, thread, NULL);
    if (!wait_sums_are_empty(&thread->latency.sums))
        (void)vector_push(&scheduler->latencies, thread->latency);
}

// For a tid that is new, renamed or reused.
static void identify(struct scheduler *scheduler, struct scheduled_thread *thread, uint64_t moment)
{
    resolver_find_thread(&scheduler->resolver, thread->key, moment);
    struct span_cache span = scheduler->resolver.thread;
    bool is_new = !thread->span.id;
    const struct thread *known = span.is_known ? &scheduler->resolver.timeline->threads.items[span.epoch.thread] : NULL;
    bool is_reused = !is_new && known && known->start_time != thread->latency.thread.start_time;
    if (is_reused)
        end_thread(scheduler, thread);
    if (is_new || is_reused)
        *thread = (struct scheduled_thread){thread->key, .runnable_at = NEVER};
    thread->span = span;
    thread->latency.thread = (struct thread_name){known ? known->pid : UNKNOWN, thread->key,
                                                  known ? known->start_time : UNKNOWN, span.epoch.comm};
}

// NULL for the idle thread, and for one that has no tid in perf's namespace.
ALWAYS_INLINE struct scheduled_thread *thread_at(struct scheduler *scheduler, int64_t tid,
                                                 const struct wait_event *event)
{
    struct scheduled_thread *thread = tid > 0 ? map_put(&scheduler->threads, &tid) : NULL;
    uint64_t moment = wait_event_moment(scheduler->decoder.recording, event);
    if (thread && !span_holds(&thread->span, tid, moment))
        identify(scheduler, thread, moment);
    return thread;
}

ALWAYS_INLINE struct scheduled_thread *thread_in_field(struct scheduler *scheduler, int64_t tid,
                                                       const struct wait_event *event)
{
    if (!scheduler->host_tids.count)
        return thread_at(scheduler, tid, event);
    const struct host_tid *known = map_get(&scheduler->host_tids, &tid);
    return known ? thread_at(scheduler, known->tid, event) : NULL;
}

static void learn_host_tid(struct scheduler *scheduler, const struct wait_event *event)
{
    // Until now, the host's tids were taken for the namespace's.
    if (!scheduler->host_tids.count)
        map_free(&scheduler->threads);
    int64_t key = event->subject;
    struct host_tid *entry = map_put(&scheduler->host_tids, &key);
    if (entry)
        entry->tid = event->tid;
}

static bool has_exited(const struct scheduler *scheduler, const struct scheduled_thread *thread, uint64_t time)
{
    const struct timeline *timeline = scheduler->resolver.timeline;
    int64_t end = thread->span.is_known ? timeline->threads.items[thread->span.epoch.thread].end_time : UNKNOWN;
    return end != UNKNOWN && (uint64_t)end <= time;
}

static void begin_wait(struct scheduler *scheduler, struct scheduled_thread *thread, const struct wait_event *event,
                       const char *state)
{
    if (thread->phase == OFF_CPU)
        end_wait(scheduler, thread, NULL);
    if (!thread->has_stopped)
        thread->latency.sums = thread->first_delays;
    if (thread->latency.thread.pid == UNKNOWN && event->pid > 0)
        thread->latency.thread.pid = event->pid;
    thread->has_stopped = true;
    thread->phase = OFF_CPU;
    thread->stopped_at = event->time;
    thread->stopped_on = event->cpu;
    thread->runnable_at = state == runnable_state ? event->time : NEVER;
    if (scheduler->counts_stacks)
        thread->wait = (struct off_cpu_key){thread->latency.thread, state, .waker_tid = UNKNOWN};
}

// `state` is NULL if the event does not say.
static void stop(struct scheduler *scheduler, struct scheduled_thread *thread, const struct wait_event *event,
                 const char *state)
{
    bool is_told_again = thread->phase == OFF_CPU && thread->told_by < event->kind;
    if (!is_told_again) {
        begin_wait(scheduler, thread, event, state);
    } else if (thread->told_by == WAIT_SWITCH_SAMPLE && state) {
        thread->wait.state = state;
        thread->runnable_at = thread->stopped_at;
    }
    thread->told_by = event->kind;
    if (!thread->wait.stack)
        thread->wait.stack = event->stack;
}

static void switch_threads(struct scheduler *scheduler, const struct wait_event *event)
{
    // A thread that has been reaped has no tid in its record.
    if (event->tid != event->subject && event->tid >= 0)
        learn_host_tid(scheduler, event);
    struct scheduled_thread *thread = thread_in_field(scheduler, event->subject, event);
    uint64_t state = event->value & scheduler->sleeping_states;
    if (thread) {
        const char *name = state ? NULL : runnable_state;
        if (state && scheduler->counts_stacks)
            name = state_name(scheduler, state);
        stop(scheduler, thread, event, name);
        if (state & scheduler->dead_states)
            thread->phase = NOT_SEEN;
    }
    thread = thread_in_field(scheduler, event->next, event);
    if (thread)
        end_wait(scheduler, thread, event);
}

static void read_switch_record(struct scheduler *scheduler, const struct wait_event *event)
{
    struct scheduled_thread *thread = thread_at(scheduler, event->tid, event);
    bool is_preempted = event->kind == WAIT_SWITCH_OUT && event->value;
    if (!thread)
        return;
    if (event->kind == WAIT_SWITCH_IN)
        end_wait(scheduler, thread, event);
    else if (!has_exited(scheduler, thread, event->time))
        stop(scheduler, thread, event, is_preempted ? runnable_state : NULL);
}

static void wake(struct scheduler *scheduler, const struct wait_event *event)
{
    struct scheduled_thread *thread = thread_in_field(scheduler, event->subject, event);
    // A thread that was about to sleep, or is runnable already, can be woken too.
    if (!thread || thread->phase == ON_CPU || thread->runnable_at != NEVER)
        return;
    thread->runnable_at = event->time;
    if (!scheduler->counts_stacks)
        return;
    bool is_outside_namespace = !event->tid && scheduler->host_tids.count;
    if (event->value == WAKER_IS_INTERRUPT) {
        thread->wait.waker = interrupt_waker;
    } else if (event->value == WAKER_IS_THREAD && event->tid >= 0 && !is_outside_namespace) {
        thread->wait.waker_tid = event->tid;
        thread->wait.waker =
            resolve_comm(&scheduler->resolver, event->tid, wait_event_moment(scheduler->decoder.recording, event));
    }
}

static void count_blocked_time(struct scheduler *scheduler, const struct wait_event *event)
{
    const struct scheduled_thread *thread = thread_at(scheduler, event->tid, event);
    if (!thread)
        return;
    struct off_cpu_key wait = {thread->latency.thread, .stack = event->stack, .waker_tid = UNKNOWN};
    wait.thread.pid = event->pid;
    if (!is_selected(scheduler, &wait.thread, event->cpu))
        return;
    struct wait_sums *sums = sums_of_wait(scheduler, &wait);
    if (!sums)
        return;
    bool is_total = event->flags;
    // Nothing tells how much of a total lies inside a window.
    if (is_total && scheduler->selector && scheduler->selector->times.count) {
        sums->unmeasured++;
        return;
    }
    wait_sums_count(sums, scheduler->selector, event->time - event->value, event->time, true);
    sums->has_totals |= is_total;
}

static bool follow_threads(void *context, const struct wait_event *events, size_t count)
{
    for (const struct wait_event *event = events; event < events + count; event++) {
        switch (event->kind) {
        case WAIT_SWITCH: switch_threads(context, event); break;
        case WAIT_WAKING: wake(context, event); break;
        case WAIT_BLOCKED: count_blocked_time(context, event); break;
        default: read_switch_record(context, event); break;
        }
    }
    return !memory_failed();
}

static bool run_scheduler(struct scheduler *scheduler, struct recording *recording, enum wait_topic topic,
                          struct task *task)
{
    if (!wait_decoder_open(&scheduler->decoder, recording, topic, task) ||
        !resolver_open(&scheduler->resolver, recording, task) ||
        !blind_spots_find(&scheduler->blind, &scheduler->decoder, task))
        return false;
    scheduler->selector = recording->selector;
    scheduler->decoder.wants_stacks = scheduler->counts_stacks;
    learn_states(scheduler);
    if (!wait_events_in_order(&scheduler->decoder, follow_threads, scheduler, task))
        return false;
    vector_each (thread, &scheduler->threads)
        end_thread(scheduler, thread);
    return task_ok(task);
}

// The samples of --off-cpu tell of the same waits as switches do, and are taken in their place.
static enum wait_topic topic_of_off_cpu(const struct recording *recording)
{
    vector_each (event, &recording->file->events)
        if ((*event)->is_off_cpu)
            return TOPIC_OFF_CPU_SAMPLES;
    return TOPIC_SCHEDULER;
}

static bool build_off_cpu_counts(struct recording *recording, struct rows *rows, struct task *task)
{
    struct scheduler scheduler CLEANUP(scheduler_free) = {.counts_stacks = true};
    if (!run_scheduler(&scheduler, recording, topic_of_off_cpu(recording), task))
        return false;
    vector_each (wait, &scheduler.waits) {
        if (wait_sums_are_empty(&wait->sums))
            continue;
        wait->key.state = pool_printable(&recording->pool, wait->key.state);
        if (!rows_add(rows, *wait))
            return false;
    }
    return true;
}

static bool build_latency_counts(struct recording *recording, struct rows *rows, struct task *task)
{
    struct scheduler scheduler CLEANUP(scheduler_free) = {.counts_stacks = false};
    return run_scheduler(&scheduler, recording, TOPIC_SCHEDULER, task) &&
           rows_append(rows, scheduler.latencies.items, scheduler.latencies.count);
}

const struct row_source off_cpu_counts = {sizeof(struct off_cpu_count), build_off_cpu_counts};
const struct row_source latency_counts = {sizeof(struct latency_count), build_latency_counts};
