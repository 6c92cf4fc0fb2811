#include "command/exports/exports.h"

static void write_flame_graph(const struct request *request)
{
    const char *baseline_stacks = "UNION ALL SELECT folded, 0, period FROM dtprof_stack_counts('baseline') "
                                  "WHERE event = (SELECT event FROM busiest)";
    char *svg AUTO_FREE = query_text(
        request->database,
        "WITH busiest AS (SELECT event FROM dtprof_stack_counts GROUP BY 1 ORDER BY sum(samples) DESC LIMIT 1) "
        "SELECT coalesce(flame_graph(folded, period%s), "
        "                dtprof_error('the recording has no call stacks; record with perf record -g')) "
        "FROM (SELECT folded, period, 0 AS baseline FROM dtprof_stack_counts "
        "      WHERE event = (SELECT event FROM busiest) %s)",
        request->has_baseline ? ", baseline" : "", request->has_baseline ? baseline_stacks : "");
    puts(svg);
}

static void write_heat_map(const struct request *request)
{
    char *svg AUTO_FREE =
        query_text(request->database,
                   "WITH hot AS (SELECT event, type FROM report_types WHERE type IN (SELECT type FROM report_layout) "
                   "             ORDER BY samples DESC LIMIT %lld) "
                   "SELECT coalesce(layout_svg(type, field, type_offset, field_size, loads, stores, cacheline_size), "
                   "                dtprof_error('no sample has a struct type; see dtprof problems')) "
                   "FROM report_layout WHERE type IN (SELECT type FROM hot) AND event = (SELECT event FROM hot)",
                   request->limit < 0 ? 3 : request->limit);
    puts(svg);
}

const struct export all_exports[] = {
    {"flame", "a flame graph, as SVG", write_flame_graph},
    {"heatmap", "the hottest structs by cache line, as SVG", write_heat_map},
    {0},
};
