// The recordings of one connection: the current one, the named ones, and those recently used by path.
//
// The current recording and each named one is a *side*, which may have several numbered runs of the same work. The side
// stands for its first run. Another is `NAME#N`, or `#N` on the current side.
#pragma once

#include "session/opening.h"

enum opening_role { OPENED_BY_PATH, OPENED_AS_CURRENT, OPENED_BY_NAME };

struct opened {
    enum opening_role role;
    char *key;                   // the path as given, or the name
    int64_t run;                 // from 1
    struct recording *recording; // never NULL
    uint64_t checked_in;         // the statement in which its files were last compared with the disk
};

struct session {
    struct options *defaults;
    struct binary_cache cache;
    VECTOR(struct opened) opened; // the most recently used last
    struct recording *scoped;     // stands in for the current one while a report runs
    bool open_has_failed, is_locked;
    uint64_t statement, statement_time;
    uint64_t outer_statement; // the last that began while nothing was being read
    unsigned readers;
};

void session_free(struct session *session);

// `argument` is a name, a path, or NULL for the current recording. The caller releases the result.
struct recording *session_get(struct session *session, const char *argument, struct task *task);
bool session_has_name(struct session *session, const char *name);
// As session_get, but NULL rather than reading a pipe.
struct recording *session_peek(struct session *session, const char *argument, struct task *task);
// Called when a cursor opens. Files are compared with the disk again in each statement.
void session_begin_reading(struct session *session);
// Settings are `key=value`. The session keeps the result.
struct recording *session_open(struct session *session, const char *path, const char *const *settings, size_t count,
                               struct task *task);
bool session_set_defaults(struct session *session, const char *const *settings, size_t count, struct task *task);

struct side_run {
    uint64_t number;
    const char *argument; // for session_get
    const char *path;
};
typedef VECTOR(struct side_run) side_runs;

// Appends the runs of the side that `member` belongs to, in order. One that was used by path is a side by itself.
bool session_list_runs(struct session *session, const struct recording *member, struct pool *pool, side_runs *runs);

// After an interrupt or a lack of memory: whatever was being worked out may be incomplete.
void session_spoil(struct session *session);
