#include "base/task.h"

#include <stdarg.h>
#include <stdio.h>

enum { POLL_MILLISECONDS = 20 };

bool task_fail(struct task *task, const char *format, ...)
{
    if (task->status != TASK_RUNNING)
        return false;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(task->message, sizeof task->message, format, arguments);
    va_end(arguments);
    task->status = TASK_FAILED;
    return false;
}

uint64_t monotonic_milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return now.tv_sec * 1000ULL + now.tv_nsec / 1000000;
}

bool task_continues(struct task *task, const char *activity, double progress)
{
    if (!task_ok(task))
        return false;
    uint64_t now = monotonic_milliseconds();
    if (!task->poll || now < task->next_poll)
        return true;
    task->next_poll = now + POLL_MILLISECONDS;
    task->activity = activity;
    task->progress = progress;
    if (task->poll(task))
        task->status = TASK_INTERRUPTED;
    return task->status == TASK_RUNNING;
}

struct timespec next_poll_deadline(void)
{
    enum { POLL_NANOSECONDS = 50000000, NANOSECONDS = 1000000000 };
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_nsec += POLL_NANOSECONDS;
    deadline.tv_sec += deadline.tv_nsec / NANOSECONDS;
    deadline.tv_nsec %= NANOSECONDS;
    return deadline;
}
