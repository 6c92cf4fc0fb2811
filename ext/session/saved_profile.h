// A saved profile as the session sees it: a file that stands in for a recording. Only ext/sql/ can read its rows.
#pragma once

#include "counts/problems.h"
#include "session/options.h"

// The `PRAGMA application_id` of a saved profile, which reads "dtpf".
enum { SAVED_APPLICATION_ID = 0x64747066 };

struct saved_fact {
    const char *key, *value;
};
typedef VECTOR(struct saved_fact) saved_facts;

struct saved_profile {
    saved_facts facts;
    VECTOR(struct problem) warnings; // the problems that were announced for the recording
    int64_t most_rows;               // of any table
    // Reads all of it, to find damage.
    bool (*check)(struct saved_profile *profile, struct task *task);
    void (*close)(struct saved_profile *profile);
};

// It takes the descriptor.
typedef struct saved_profile *saved_profile_opener(const char *path, int descriptor, struct task *task);
void saved_profile_set_opener(saved_profile_opener *open);

// By its first bytes.
bool is_saved_profile(const char *path);
// Sets the recording's `saved` and `file`. Fails if its options ask for other rows than were saved.
bool saved_profile_open(struct recording *recording, const char *path, struct task *task);
void saved_profile_summarize(const struct saved_profile *profile, struct text *summary);

// Adds a fact for each option that changes a recording's rows, and is not at its default.
void saved_facts_add_options(saved_facts *facts, const struct options *options, struct pool *pool);
