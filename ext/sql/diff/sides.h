// The runs that a diff compares. They are read through SQL, so a saved profile serves as well as a recording.
#pragma once

#include "counts/changes.h"
#include "sql/own_queries.h"

#define BASELINE_NAME "baseline"

enum { IN_USER = 1, IN_KERNEL = 2, IN_BOTH = IN_USER | IN_KERNEL };

// A row of `events`. Its texts are in the sides' pool, so equal ones are the same pointer.
struct run_event {
    const char *name, *plain_name, *pmu;
    const char *meaning; // the same for two names of one thing
    int64_t type, config[3], precision, sample_type;
    unsigned modes;
    size_t group; // in `groups`
};

struct diff_run {
    enum side side;
    const char *argument, *path;
    const char *host, *filters;
    int64_t start_time, size; // UNKNOWN if the header does not say
    VECTOR(struct run_event) events;
};

// The events that count the same thing, one from each run.
struct event_group {
    const char *label;
    unsigned modes;                // in which all of them count
    bool modes_differ;             // so the samples in other modes are left out
    bool stacks_differ;            // they were recorded with different kinds of stack
    const struct diff_run *absent; // a run that has no such event, so that it cannot be compared; or NULL
};

struct sides {
    struct connection *connection;
    struct task *task;
    struct pool pool;
    VECTOR(struct diff_run) runs; // the current side's come first
    VECTOR(struct event_group) groups;
    struct experiment experiment;
};

// Fills in all but `connection` and `task`. `current` is any run of the current side.
bool sides_open(struct sides *sides, const struct recording *current);
void sides_free(struct sides *sides);

// A query on one run, which is its parameter ?1. Write its tables as OWN("name").
#define OWN(table) OWN_SCHEMA ".dtprof_" table "(?1)"

struct run_query {
    struct sides *sides;
    sqlite3_stmt *statement;
};

#define RUN_QUERY(name, sides, run, sql) struct run_query name CLEANUP(run_query_end) = run_query_start(sides, run, sql)
struct run_query run_query_start(struct sides *sides, const struct diff_run *run, const char *sql);
// False at the end, and after a failure, which it leaves in the task.
bool run_query_next(struct run_query *query);
// Kept in the sides' pool.
const char *run_query_text(struct run_query *query, int column);
int64_t run_query_integer(struct run_query *query, int column);
void run_query_end(struct run_query *query);
