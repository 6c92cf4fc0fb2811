// The lines of the source files that debug information names.
#pragma once

#include "command/request.h"

// Printable and without its indentation, or NULL if the file or the line is not there. The file is looked for under
// each of the request's source folders, with ever fewer of its own folders, and then at its path.
const char *source_line_text(const struct request *request, const char *path, int64_t line);

// Whether the file was changed after the binary was, so that its lines may not be the ones that were compiled.
bool source_is_newer(const struct request *request, const char *path, const char *binary_path);
