// Making text fit in a number of character cells, by giving up what says least.
#pragma once

#include "base/text.h"

// How a text is cut.
enum text_kind {
    TEXT_PLAIN, // loses its end
    TEXT_NAME,  // a function or type: loses template arguments, then namespaces, then its middle
    TEXT_PATH,  // a file or a stack: loses its start
    TEXT_PROSE, // is never cut, but wrapped
};

// The cells that printable UTF-8 takes on a terminal.
size_t display_width(const char *text);

// Appends `text` in at most `width` cells. A `~` shows where it was cut.
void add_shortened(struct text *out, const char *text, enum text_kind kind, size_t width);
// Without `struct `, `class ` or `union `.
const char *without_type_keyword(const char *name);
// Without such a keyword and template arguments. `<T as Trait>::f` is `T::f`.
void add_bare_name(struct text *bare, const char *name);
// A file's name, with its folder if the name is as common as `mod.rs`.
const char *telling_file_name(const char *path);
// Appends spaces.
void add_padding(struct text *out, size_t count);

// Prints lines of at most `width` cells, broken at spaces. The first is `start` and then the text; the others have
// `indent` spaces before them. With a `width` of 0 there is one line.
void print_wrapped(const char *start, const char *text, size_t indent, size_t width);
