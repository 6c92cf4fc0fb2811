// Runs independent jobs on several threads.
#pragma once

#include "base/task.h"

enum { MOST_THREADS = 16 };

// The processors that this process may use, up to MOST_THREADS.
unsigned parallel_processors(void);

// Calls job(context, index, task) for each index below `count`. Each thread has a task of its own; the error of the
// lowest failing index becomes the caller's. Only the calling thread polls the caller's task.
typedef bool parallel_job(void *context, size_t index, struct task *task);
bool parallel_run(struct task *task, unsigned threads, size_t count, parallel_job *job, void *context);
