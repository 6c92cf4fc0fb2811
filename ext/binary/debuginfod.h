// Downloads from the servers in DEBUGINFOD_URLS.
#pragma once

#include "base/build_id.h"
#include "base/task.h"

// The path of the file in debuginfod's cache, to be freed; or NULL with `reason` set.
char *debuginfod_download(const struct build_id *id, bool is_debug_file, const char **reason, struct task *task);
