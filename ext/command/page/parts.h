// The parts of the page, as JSON. A part is a query's result, and each of its rows may have inner parts:
//
//     {"sql": "SELECT ...", "rows": [{"type": "struct s", "samples": 12, "accesses": {"sql": ..., "rows": ...}}]}
//
// One that the recording cannot give also has an "error".
#pragma once

#include "command/request.h"

struct page_writer {
    const struct request *request;
    struct text json;
    struct pool names; // of the functions and types that were written
};

// Safe within a script element. NULL is null.
void add_json_text(struct text *json, const char *text);
// Appends the comma that is needed, if any, and `"key":`.
void add_json_key(struct text *json, const char *key);

// Appends a key and a part for each query in parts.sql that is of the page itself.
void add_listed_parts(struct page_writer *writer);
// Appends a part that has no inner parts.
void add_plain_part(struct page_writer *writer, const char *sql);
