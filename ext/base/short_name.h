// Names of C++ and Rust as a person would write them.
#pragma once

#include "base/text.h"

// Appends a name without inline namespaces and default template arguments. If that is longer than `width`, template
// arguments give way to `...`, the innermost first, so that the end of the name stays.
void short_name(const char *name, size_t width, struct text *shortened);
