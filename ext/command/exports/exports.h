// The commands that write a picture, a page or another tool's format to stdout.
#pragma once

#include "command/request.h"

struct export
{
    const char *name, *description; // which has at most 57 characters
    void (*write)(const struct request *request);
};

// Ends with an empty one.
extern const struct export all_exports[];
