// The work being done for one SQL call: where its error goes, and how it learns that it should stop.
#pragma once

#include "base/text.h"

#include <time.h>

enum task_status { TASK_RUNNING, TASK_FAILED, TASK_INTERRUPTED };

struct task {
    enum task_status status;
    char message[1024];

    // Called a few times a second during long work; returns true to interrupt it.
    bool (*poll)(struct task *task);
    void *owner;
    const char *activity;
    double progress; // of the activity, from 0 to 1; negative if unknown
    uint64_t next_poll;
};

// Records the error, unless there is one already. Returns false.
bool task_fail(struct task *task, const char *format, ...) PRINTF_LIKE(2);

// Long loops call this now and then, and give up when it returns false.
bool task_continues(struct task *task, const char *activity, double progress);

static inline bool task_ok(const struct task *task)
{
    return task->status == TASK_RUNNING && !memory_failed();
}

uint64_t monotonic_milliseconds(void);
// Until when a thread may wait for another before it must poll, as the timed waits of pthreads take it.
struct timespec next_poll_deadline(void);
