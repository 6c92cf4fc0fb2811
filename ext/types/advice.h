// A better order for a struct's members, from how often each is read and written.
#pragma once

#include "types/layout.h"

// With fewer samples, a single stray one would make a member hot, and a member with 3% of the accesses would too often
// have none.
enum { LEAST_SAMPLES = 100 };

struct field_use {
    const struct typing *typing;
    int64_t samples, loads, stores; // a sample may do both
};

// Lists are of the struct's own members, joined by ", ". Lines are counted for an object that starts on a line.
struct advice {
    int64_t holes, hole_bytes, lines_before;
    const char *hot_fields, *written_fields, *read_beside_written;
    // The rest is NULL or UNKNOWN unless there are enough samples to tell that another order is better.
    const char *member_order, *member_offsets;
    int64_t lines_after, size_after;
    const char *summary;
};

// False for a union, or if memory ran out.
bool layout_advise(struct type *type, const struct field_use *uses, size_t use_count, int64_t line_size,
                   struct advice *advice, struct task *task);
