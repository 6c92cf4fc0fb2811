// Everything that makes an answer incomplete or inexact.
#pragma once

#include "streams/recording.h"

struct problem {
    const char *kind, *subject;
    int64_t count;
    const char *advice;
    const char *remedy; // the advice without its list of places that were searched; NULL if it has none
};

// Adds nothing for a count of 0.
void problems_add(struct rows *problems, const char *kind, const char *subject, uint64_t count, const char *advice);

// All of them, which takes a reading of the whole recording.
extern const struct row_source all_problems;

// Appends those that the queries so far have met and that were not taken before.
void problems_take_new(struct recording *recording, struct rows *problems);
