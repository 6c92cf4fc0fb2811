#include "base/exclusion.h"

static bool wait_for(pthread_mutex_t *lock, struct task *task)
{
    do {
        struct timespec deadline = next_poll_deadline();
        if (!pthread_mutex_timedlock(lock, &deadline))
            return true;
    } while (task_continues(task, "reading debug information", -1));
    return false;
}

void run_exclusively(pthread_mutex_t *lock, void (*work)(void *context), void *context, struct task *task)
{
    if (!wait_for(lock, task))
        return;
    memory_guard(work, context);
    pthread_mutex_unlock(lock);
}
