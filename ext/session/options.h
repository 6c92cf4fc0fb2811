// The options of dtprof_open and dtprof_defaults.
#pragma once

#include "streams/selection.h"
#include "symbols/dso_set.h"
#include "types/generic.h"

enum { MOST_RUNS = 1000 };

// What `skid` and `inlines` are until they are given, which a saved profile must tell from 1.
enum { ON_BY_DEFAULT = 2 };

// Shared by the recordings that use them, and never changed once shared.
struct options {
    unsigned references;
    struct naming_options naming;
    const char *name;
    type_patterns generic;
    int64_t cacheline_size, partial, debuginfod, keep_going, threads, skid, inlines, run;
    struct selection selection;

    struct arena arena;
    struct options *base; // owns the inherited text
};

// `base` may be NULL.
struct options *options_create(struct options *base);
void options_release(struct options *options);
// Takes `key=value`.
bool options_set(struct options *options, const char *setting, struct task *task);
