// Whose a line of source is: the program's own, a package's that it uses, or that of its language or system.
//
// Nothing in a binary says so. It goes by where compilers, package managers and distributions put their files.
#pragma once

#include "symbols/dso.h"

// The closer to the program, the lower.
enum authorship { BY_PROGRAM, BY_PACKAGE, BY_SYSTEM };

// `frame` is code of `dso`, and has a file.
enum authorship authorship_of(const struct dso *dso, const struct source_frame *frame);
const char *authorship_name(enum authorship authorship);
