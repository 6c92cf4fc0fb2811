#include "command/page/page.h"

#include "base/short_name.h"
#include "command/page/parts.h"
#include "command/summary.h"

enum { SUMMARY_ROWS = 5, LONGEST_NAME = 70 };

static const char fixed_text[] = {
#include "page.html.inc"
};

// The sections of `dtprof summary`, for each of the events that parts.sql chooses.
static void add_summaries(struct page_writer *writer)
{
    struct text *json = &writer->json;
    LOCAL_QUERY(events, writer->request->database,
                "SELECT event FROM dtprof_symbol_counts GROUP BY 1 ORDER BY sum(samples) DESC, 1 LIMIT 8");
    text_add(json, "{");
    while (query_next(events)) {
        add_json_key(json, column_text(events, 0));
        text_add(json, "[");
        for (const struct summary_section *section = summary_sections; section->title; section++) {
            text_add(json, section == summary_sections ? "{\"title\":" : ",{\"title\":");
            add_json_text(json, section->title);
            add_json_key(json, "if_none");
            add_json_text(json, section->if_none);
            add_json_key(json, "part");
            add_plain_part(writer, format_sql(section->sql, column_text(events, 0), (int64_t)SUMMARY_ROWS));
            text_add(json, "}");
        }
        text_add(json, "]");
    }
    text_add(json, "}");
}

static void add_short_names(struct page_writer *writer)
{
    text_add(&writer->json, "{");
    vector_each (entry, &writer->names.strings) {
        const char *name = entry->value;
        LOCAL_TEXT(shortened);
        short_name(name, LONGEST_NAME, &shortened);
        if (same_text(name, text_string(&shortened)))
            continue;
        add_json_key(&writer->json, name);
        add_json_text(&writer->json, text_string(&shortened));
    }
    text_add(&writer->json, "}");
}

void write_page(const struct request *request)
{
    struct page_writer writer = {request};
    struct text *json = &writer.json;
    text_add(json, "{\"version\":\"" DTPROF_VERSION "\"");
    // This comes first, since a recording that cannot be read must fail the command, and not each part.
    add_json_key(json, "summaries");
    add_summaries(&writer);
    add_listed_parts(&writer);
    add_json_key(json, "problems");
    add_plain_part(&writer, summary_problems_sql);
    add_json_key(json, "short_names");
    add_short_names(&writer);
    check_memory();
    printf("%s<script type=\"application/json\" id=\"data\">%s}</script>\n", fixed_text, text_string(json));
    free(json->items);
    pool_free(&writer.names);
}
