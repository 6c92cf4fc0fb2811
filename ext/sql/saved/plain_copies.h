// The side of a saved profile that programs without dtprof read: each table and report under its own name, with
// `saved_contents` and `saved_facts` to say what is there. dtprof itself reads none of these.
#pragma once

#include "sql/saved/writer.h"

// Most are copied whatever their size. The few that list every instruction, frame or member are copied whole only if
// the file stays within `most_bytes`, and else their hottest rows are. Returns how many were cut so. A failure is the
// task's.
size_t plain_copies_write(struct profile_writer *writer, int64_t most_bytes);
