#include "sql/pictures/svg.h"

void svg_add_text(struct text *svg, const char *text)
{
    LOCAL_TEXT(printable);
    text_add_printable(&printable, text, strlen(text));
    for (const char *at = text_string(&printable); *at; at++) {
        if (starts_with(at, "\xef\xbf\xbe") || starts_with(at, "\xef\xbf\xbf")) { // which XML forbids
            text_add(svg, "?");
            at += 2;
        } else if (strchr("<>&\"'", *at)) {
            text_format(svg, "&#%d;", *at);
        } else {
            text_append(svg, at, 1);
        }
    }
}

void svg_return(sqlite3_context *context, const struct text *svg)
{
    if (memory_failed())
        sqlite3_result_error_nomem(context);
    else
        sqlite3_result_text64(context, text_string(svg), svg->count, SQLITE_TRANSIENT, SQLITE_UTF8);
    memory_clear_failure();
}
