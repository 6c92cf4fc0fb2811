// Decides which events of the runs can be compared. `cpu-clock` goes with `task-clock`, `cycles` with `cycles:pp`, and
// `cycles:u` with the user part of `cycles`. Two events of one run are never added up.
#pragma once

#include "sql/diff/sides.h"

// Reads each run's events, and gives every one a group.
bool event_groups_find(struct sides *sides);

// `event` is a name from the pool of the sides. NULL if the run does not list it.
const struct event_group *event_group_of(const struct sides *sides, const struct diff_run *run, const char *event);
bool event_group_takes_mode(const struct event_group *group, const char *mode);

// Fails the task, saying why a group that has a run in `absent` cannot be compared.
bool event_group_fail(const struct sides *sides, const struct event_group *group);
