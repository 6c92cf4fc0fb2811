// A file that appears under its name whole or not at all. While it is written it has no name, so a process that is
// killed leaves nothing behind.
#pragma once

#include "base/file.h"

// An empty file that is to become `path`, or -1 with errno set.
int new_file_open(const char *path, mode_t mode);
// Puts it in the place of whatever is at `path`, whose permissions it takes. False with errno set.
bool new_file_publish(int descriptor, const char *path);
