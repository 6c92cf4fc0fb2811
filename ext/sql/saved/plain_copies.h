// The side of a saved profile that programs without dtprof read: each table and report under its own name, with
// `saved_contents` and `saved_facts` to say what is there. dtprof itself reads none of these.
#pragma once

#include "sql/saved/writer.h"

// Copies the smallest first, and stops before the first that would take the file past `most_bytes`. Returns how many
// that leaves without a copy. A failure is the task's.
size_t plain_copies_write(struct profile_writer *writer, int64_t most_bytes);
