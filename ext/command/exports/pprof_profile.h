// A profile in pprof's format, as it is built. Each text, binary, function and location is kept once, and is known by
// the number that adding it gives.
#pragma once

#include "command/query.h"

#include <profile.pb-c.h>

struct pprof_profile {
    struct arena arena;
    struct pool pool;
    // The values of each are its messages, in the order of their numbers.
    pointer_map strings, mappings, functions, locations, samples;
    VECTOR(Pprof__ValueType *) sample_types;
};

struct pprof_line {
    uint64_t function;
    int64_t line;
};

// In texts' numbers. A label whose text is 0 is left out.
struct pprof_label {
    int64_t key, text;
};

void pprof_start(struct pprof_profile *profile);
// NULL is the empty text, number 0.
int64_t pprof_string(struct pprof_profile *profile, const char *text);
// Sample types must be added before any sample. The last is the one that pprof shows first.
void pprof_add_sample_type(struct pprof_profile *profile, const char *name, const char *unit);
// The first is the main program.
void pprof_add_binary(struct pprof_profile *profile, int64_t binary_id, const char *path, const char *build_id);
uint64_t pprof_function(struct pprof_profile *profile, const char *name, const char *file);
uint64_t pprof_location(struct pprof_profile *profile, int64_t binary_id, uint64_t address,
                        const struct pprof_line *lines, size_t count);

// The sample that a key stands for. A new one has no locations, and its values are 0.
Pprof__Sample *pprof_sample(struct pprof_profile *profile, uint64_t key, const struct pprof_label *labels,
                            size_t label_count);
void pprof_set_stack(struct pprof_profile *profile, Pprof__Sample *sample, const uint64_t *locations, size_t count);

// Writes it, compressed, and frees it.
void pprof_finish(struct pprof_profile *profile, FILE *file);
