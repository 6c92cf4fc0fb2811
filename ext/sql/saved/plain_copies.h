// The side of a saved profile that programs without dtprof read: each table and report under its own name, with
// `saved_contents` and `saved_facts` to say what is there. dtprof itself reads none of these.
#pragma once

#include "sql/saved/writer.h"

// Copies the smallest first, for as long as the file stays within `most_bytes`. Of the others it copies the hottest
// rows, as `top_NAME`, and returns how many those others are. A failure is the task's.
size_t plain_copies_write(struct profile_writer *writer, int64_t most_bytes);
