// An open saved profile: its directory, and the blobs that it names. Nothing in it is trusted.
#pragma once

#include "session/saved_profile.h"
#include "sql/saved/database.h"
#include "sql/saved/format.h"

enum saved_state {
    SAVED_WHOLE,
    SAVED_IN_PART,  // it has all the rows for some values of its keys
    SAVED_FAILURE,  // a report that fails on this recording; the note is its message
    SAVED_LEFT_OUT, // the note says how to save it
    SAVED_STATES
};

extern const char *const saved_state_names[SAVED_STATES];

struct saved_column {
    const char *name;
    enum column_type type;

    bool is_key;                       // of a table that is saved in part
    MAP(struct { uint64_t key; }) had; // the values that were looked up, as filter.h keeps a set;
    bool has_listed_rows;              // those that found rows are added on first need
};

struct saved_part {
    size_t rows;
    int64_t first_blob; // the other columns follow it
};

struct saved_table {
    const char *name, *note, *guide_name;
    enum saved_state state;
    VECTOR(struct saved_column) columns;
    VECTOR(struct saved_part) parts;
    int64_t rows;
    struct unpacked_part *last_read;
};

struct saved_file {
    struct saved_profile profile;
    const char *path;
    struct private_database *database, own_database;
    VECTOR(struct saved_table) tables;
    struct pool pool;
};

// A saved_profile_opener.
struct saved_profile *saved_file_open(const char *path, int descriptor, struct task *task);
// For one that is being written, whose database stays the caller's.
struct saved_file *saved_file_over(const char *path, struct private_database *database, struct task *task);
void saved_file_close(struct saved_profile *profile);

// NULL or -1 if there is none.
struct saved_table *saved_file_table(const struct saved_file *file, const char *name);
int saved_table_column(const struct saved_table *table, const char *name);

// Expands a blob into `bytes`, unless it is larger than `limit`.
bool saved_file_read_blob(struct saved_file *file, int64_t id, size_t limit, struct text *bytes, struct task *task);
// Fails the task, and returns false.
bool saved_file_is_damaged(const struct saved_file *file, const char *cause, struct task *task);

static inline bool saved_table_has_rows(const struct saved_table *table)
{
    return table->state == SAVED_WHOLE || table->state == SAVED_IN_PART;
}

// NULL if the recording is not a saved one.
static inline struct saved_file *saved_file_of(const struct recording *recording)
{
    return recording ? (struct saved_file *)recording->saved : NULL;
}
