// `dtprof heatmap [TYPE]`.
#include "command/exports/writers.h"
#include "command/subject.h"

enum { USUAL_TYPES = 3 };

static const char *wanted_types(const struct request *request)
{
    if (!request->subject)
        return "1";
    LOCAL_QUERY(sampled, request->database,
                "SELECT type FROM dtprof_data_types WHERE field IS NOT NULL GROUP BY 1 ORDER BY sum(samples) DESC, 1");
    word_list names AUTO_FREE = find_names(sampled, request->subject, "no sampled struct");
    return format_sql("type IN (%s)", quote_names(&names));
}

// Of the event that has the most samples on one type. Of several layouts with one name, only the hottest is drawn.
void write_heat_map(const struct request *request)
{
    char *svg AUTO_FREE = query_text(
        request->database,
        "WITH layouts AS MATERIALIZED (SELECT event, type, type_id, sum(samples) AS samples FROM dtprof_data_types "
        "                              WHERE field IS NOT NULL AND %s GROUP BY 1, 2, 3), "
        "     hot AS MATERIALIZED (SELECT event, type_id, max(samples) AS most FROM layouts "
        "                          WHERE event = (SELECT event FROM layouts ORDER BY samples DESC, event) "
        "                          GROUP BY type ORDER BY most DESC, type LIMIT %lld) "
        "SELECT coalesce(layout_svg(type, field, type_offset, field_size, loads, stores, cacheline_size), "
        "                dtprof_error('no sample has a struct type; see dtprof problems')) "
        "FROM report_layout WHERE type_id IN (SELECT type_id FROM hot) AND event = (SELECT event FROM hot)",
        wanted_types(request), request->limit < 0 ? (int64_t)USUAL_TYPES : request->limit);
    puts(svg);
}
