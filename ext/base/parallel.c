#include "base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>

enum { STACK_SIZE = 8 << 20 };

struct team {
    struct task *task;
    parallel_job *job;
    void *context;
    size_t count;
    atomic_size_t next;
    atomic_bool stop;
    bool starts_apart;
    cpu_set_t processors; // that the caller may use
};

struct worker {
    struct team *team;
    pthread_t thread;
    struct task task;
    size_t index;
    struct memory_failure failure;
};

unsigned parallel_processors(void)
{
    cpu_set_t set;
    int count = sched_getaffinity(0, sizeof set, &set) ? 1 : CPU_COUNT(&set);
    return count < MOST_THREADS ? count : MOST_THREADS;
}

static bool poll_team(struct task *task)
{
    return ((struct team *)task->owner)->stop;
}

static bool poll_caller(struct task *task)
{
    struct team *team = task->owner;
    if (!task_continues(team->task, task->activity, task->progress))
        team->stop = true;
    return team->stop;
}

static void take_jobs(void *argument)
{
    struct worker *worker = argument;
    struct team *team = worker->team;
    while (!team->stop && (worker->index = team->next++) < team->count) {
        if (!team->job(team->context, worker->index, &worker->task)) {
            team->next = team->count;
            break;
        }
    }
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    memory_guard(take_jobs, worker);
    if (memory_failed()) {
        worker->failure = *memory_failure();
        worker->team->stop = true;
    }
    return NULL;
}

// A new thread may wait for milliseconds behind the one that made it, which is much of a report's time. So it starts on
// another processor, and is then let go. A seccomp filter may kill a process for that, so under one it is not done.
static bool start_apart(pthread_attr_t *attributes, cpu_set_t *processors)
{
    if (prctl(PR_GET_SECCOMP) || sched_getaffinity(0, sizeof *processors, processors))
        return false;
    cpu_set_t others = *processors;
    CPU_CLR(sched_getcpu(), &others);
    return CPU_COUNT(&others) && !pthread_attr_setaffinity_np(attributes, sizeof others, &others);
}

static void *work_on_new_thread(void *argument)
{
    const struct team *team = ((struct worker *)argument)->team;
    if (team->starts_apart)
        sched_setaffinity(0, sizeof team->processors, &team->processors);
    return work(argument);
}

static void join(struct worker *caller, pthread_t thread)
{
    for (;;) {
        struct timespec deadline = next_poll_deadline();
        if (!pthread_timedjoin_np(thread, NULL, &deadline))
            return;
        poll_caller(&caller->task);
    }
}

bool parallel_run(struct task *task, unsigned threads, size_t count, parallel_job *job, void *context)
{
    struct team team = {.task = task, .job = job, .context = context, .count = count};
    struct worker workers[MOST_THREADS];
    workers[0] = (struct worker){.team = &team, .task = {.poll = poll_caller, .owner = &team, .progress = -1}};

    // The host's signal handlers must not run on our threads. A thread that cannot start leaves its share to the rest.
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    team.starts_apart = threads > 1 && count > 1 && start_apart(&attributes, &team.processors);
    size_t started = 1;
    for (; started < threads && started < count && started < MOST_THREADS; started++) {
        workers[started] = (struct worker){.team = &team, .task = {.poll = poll_team, .owner = &team}};
        if (!memory_has_room(STACK_SIZE) ||
            pthread_create(&workers[started].thread, &attributes, work_on_new_thread, &workers[started]))
            break;
    }
    pthread_attr_destroy(&attributes);
    pthread_sigmask(SIG_SETMASK, &before, NULL);

    work(&workers[0]);
    const struct worker *failed = NULL;
    for (size_t i = 0; i < started; i++) {
        if (i)
            join(&workers[0], workers[i].thread);
        memory_adopt_failure(&workers[i].failure);
        if (workers[i].task.status == TASK_FAILED && (!failed || workers[i].index < failed->index))
            failed = &workers[i];
    }
    return failed ? task_fail(task, "%s", failed->task.message) : task_ok(task);
}
