// Samples counted by the program's own line: the innermost one that is not a library's, among the functions that are
// inlined where the sample landed and those on its stack.
#pragma once

#include "streams/recording.h"

struct own_line_count {
    struct own_line_key {
        const struct event *event;
        uint64_t line, callee; // hashes of the names below
    } key;
    uint64_t samples, period;
    const char *dso, *function, *source_file, *written_by;
    int64_t source_line;
    const char *callee; // the library's function that the line ran; NULL for samples in the line itself
};
ASSERT_KEY(struct own_line_key, event, line, callee);

extern const struct row_source own_line_counts;
