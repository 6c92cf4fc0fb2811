// Long work that one of several threads does for all, under a lock.
#pragma once

#include "base/task.h"

#include <pthread.h>

// Calls `work` with the lock held, unless the task is interrupted while it waits. The lock is released even if libdw
// runs out of memory, and so leaves `work` by memory_give_up.
void run_exclusively(pthread_mutex_t *lock, void (*work)(void *context), void *context, struct task *task);
