#include "timeline/timeline.h"

void timeline_free(struct timeline *timeline)
{
    if (!timeline)
        return;
    vector_each (history, &timeline->tids)
        vector_free(&history->epochs);
    vector_each (history, &timeline->pids)
        vector_free(&history->epochs);
    vector_each (space, &timeline->spaces)
        space_free(*space);
    if (timeline->trace)
        trace_free(timeline->trace);
    map_free(&timeline->tids);
    map_free(&timeline->pids);
    map_free(&timeline->deferred_callchains);
    vector_free(&timeline->threads);
    vector_free(&timeline->spaces);
    vector_free(&timeline->checkpoints);
    free(timeline);
}

static struct epoch latest(const struct history *history)
{
    return history && history->epochs.count ? *vector_last(&history->epochs) : (struct epoch){0};
}

struct space *timeline_add_space(struct timeline *timeline, int64_t pid)
{
    struct space *space = arena_new(&timeline->dsos->pool.arena, struct space);
    if (!space)
        return NULL;
    *space = (struct space){.id = (int64_t)timeline->spaces.count, .pid = pid};
    return vector_push(&timeline->spaces, space) ? space : NULL;
}

static struct space *start_space(struct timeline *timeline, uint64_t pid, uint64_t moment)
{
    struct space *space = timeline_add_space(timeline, (int64_t)pid);
    struct history *history = map_put(&timeline->pids, &pid);
    if (!space || !history || !vector_push(&history->epochs, (struct epoch){.moment = moment, .space = space}))
        return NULL;
    space->birth = moment;
    return space;
}

struct space *timeline_current_space(struct timeline *timeline, int64_t pid)
{
    uint64_t key = pid;
    struct space *space = latest(map_get(&timeline->pids, &key)).space;
    return space ? space : start_space(timeline, key, 0);
}

static struct thread *find_thread(struct timeline *timeline, const struct thread_change *change, bool starts_anew)
{
    uint64_t tid = change->tid;
    struct history *history = map_put(&timeline->tids, &tid);
    if (!history)
        return NULL;
    if (starts_anew || !history->epochs.count) {
        struct thread thread = {change->pid, change->tid, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, NULL};
        if (!vector_push(&timeline->threads, thread) ||
            !vector_push(&history->epochs,
                         (struct epoch){.moment = change->moment, .thread = timeline->threads.count - 1}))
            return NULL;
    }
    return &timeline->threads.items[latest(history).thread];
}

static bool name_thread(struct timeline *timeline, struct thread *thread, uint64_t moment, const char *comm)
{
    uint64_t tid = thread->tid;
    struct history *history = map_get(&timeline->tids, &tid);
    thread->comm = comm;
    return vector_push(&history->epochs, (struct epoch){moment, comm, NULL, thread - timeline->threads.items});
}

static bool apply_fork(struct timeline *timeline, const struct thread_change *change)
{
    uint64_t parent_tid = change->parent_tid;
    const char *comm = latest(map_get(&timeline->tids, &parent_tid)).comm;
    // perf describes a thread that was already running with a fork too, before or after its name and mappings.
    bool is_new = change->kind == CHANGE_FORK;
    struct thread *thread = find_thread(timeline, change, is_new);
    if (!thread || (!thread->comm && !name_thread(timeline, thread, change->moment, comm)))
        return false;
    thread->parent_pid = change->parent_pid;
    thread->parent_tid = change->parent_tid;
    if (is_new)
        thread->start_time = change->time;
    if (!is_new || change->pid == change->parent_pid || change->pid != change->tid)
        return true;
    const struct space *parent = timeline_current_space(timeline, change->parent_pid);
    struct space *space = start_space(timeline, change->pid, change->moment);
    if (space)
        space->parent = parent;
    return space;
}

bool timeline_apply(struct timeline *timeline, const struct thread_change *change)
{
    if (change->kind == CHANGE_FORK || change->kind == CHANGE_EXISTING)
        return apply_fork(timeline, change);
    struct thread *thread = find_thread(timeline, change, false);
    if (!thread)
        return false;
    if (change->kind == CHANGE_EXIT) {
        thread->end_time = change->time;
        return true;
    }
    if (change->kind == CHANGE_EXEC) {
        uint64_t pid = change->pid;
        const struct space *before = latest(map_get(&timeline->pids, &pid)).space;
        struct space *space = start_space(timeline, pid, change->moment);
        if (!space)
            return false;
        space->before_exec = before;
        thread->end_time = UNKNOWN;
    }
    return name_thread(timeline, thread, change->moment, change->comm);
}
