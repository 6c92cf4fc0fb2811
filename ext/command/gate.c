#include "command/gate.h"

// The `kind` of a diff's rows in `differences`, or NULL.
static const char *kind_of_diff(const char *report)
{
    static const char *const kinds[][2] = {{"report_diff", "symbol"},
                                           {"report_type_diff", "field"},
                                           {"report_owner_diff", "owner"},
                                           {"report_total_diff", "total"}};
    for (size_t i = 0; i < LENGTH(kinds); i++)
        if (same_text(report, kinds[i][0]))
            return kinds[i][1];
    return NULL;
}

bool is_diff(const char *report)
{
    return kind_of_diff(report);
}

bool passes_gate(const struct request *request, const char *report)
{
    LOCAL_QUERY(slower, request->database,
                "SELECT label, event, change_percent, low_percent, high_percent FROM dtprof_differences "
                "WHERE kind IN ('total', %Q) AND significant AND change_percent > ? "
                "ORDER BY kind <> 'total', change_percent DESC",
                kind_of_diff(report));
    sqlite3_bind_double(slower, 1, request->fail_above);
    bool passes = true;
    for (; query_next(slower); passes = false)
        fprintf(stderr, "dtprof: %s is slower by %.1f%% of the baseline's %s (%.1f%% to %.1f%%)\n",
                column_text(slower, 0), sqlite3_column_double(slower, 2), column_text(slower, 1),
                sqlite3_column_double(slower, 3), sqlite3_column_double(slower, 4));
    return passes;
}
