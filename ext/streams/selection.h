// Which of a recording's samples, branches and waits count: the options time, pid, tid, comm, cpu and event.
#pragma once

#include <stdbool.h>

struct selection {
    bool is_set;             // false if all of them count
    const char *description; // the options that made it, as the user gave them
};
