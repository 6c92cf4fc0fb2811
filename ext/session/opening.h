// Opens a recording, a saved profile or an ELF file, and tells when it has changed on disk.
#pragma once

#include "session/options.h"
#include "streams/recording.h"

// `reopened` is NULL, or the file of an earlier opening of the same contents.
struct recording *recording_open(const char *path, struct perf_file *reopened, struct options *options,
                                 struct binary_cache *cache, struct task *task);
void recording_release(struct recording *recording);

// False if it or one of its binaries has changed on disk.
bool recording_is_current(const struct recording *recording);
bool recording_file_is_current(const struct recording *recording);
void recording_summarize(const struct recording *recording, struct text *summary);
