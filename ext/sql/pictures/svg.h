// What the picture aggregates share.
#pragma once

#include "base/text.h"
#include "sql/sqlite.h"

// Appends any bytes as XML text, fit for an attribute's value too.
void svg_add_text(struct text *svg, const char *text);
// Makes the text the function's result, or reports a failed allocation.
void svg_return(sqlite3_context *context, const struct text *svg);

void flame_graph_step(sqlite3_context *context, int count, sqlite3_value **values);
void flame_graph_finish(sqlite3_context *context);
void layout_picture_step(sqlite3_context *context, int count, sqlite3_value **values);
void layout_picture_finish(sqlite3_context *context);
