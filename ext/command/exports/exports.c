#include "command/exports/exports.h"

#include "command/exports/writers.h"
#include "command/page/page.h"
#include "command/terminal.h"

static void refuse_subject(const struct request *request, const char *name)
{
    if (request->subject)
        fail_as_misused("%s writes to stdout and takes no name; for a file, write `dtprof %s >FILE`", name, name);
}

static void refuse_baseline(const struct request *request, const char *name)
{
    if (request->has_baseline)
        fail_as_misused("%s is of one recording; --baseline goes with flame, folded and the diffs", name);
}

static void refuse_terminal(const char *name, const char *file)
{
    if (terminal_width())
        fail_as_misused("%s is not for a terminal; write `dtprof %s >%s`", name, name, file);
}

static void export_flame_graph(const struct request *request)
{
    refuse_subject(request, "flame");
    write_flame_graph(request);
}

static void export_page(const struct request *request)
{
    refuse_subject(request, "html");
    refuse_baseline(request, "html");
    refuse_terminal("html", "profile.html");
    write_page(request);
}

static void export_script(const struct request *request)
{
    refuse_subject(request, "script");
    refuse_baseline(request, "script");
    LOCAL_QUERY(pieces, request->database, "SELECT text FROM dtprof_script");
    while (!ferror(stdout) && query_next(pieces))
        fwrite(column_text(pieces, 0), 1, sqlite3_column_bytes(pieces, 0), stdout);
}

static void export_folded(const struct request *request)
{
    refuse_subject(request, "folded");
    write_folded(request);
}

static void export_pprof(const struct request *request)
{
    refuse_subject(request, "pprof");
    refuse_baseline(request, "pprof");
    refuse_terminal("pprof", "profile.pb.gz");
    write_pprof(request);
}

const struct export all_exports[] = {
    {"html", "one page with everything, to send to a colleague", export_page},
    {"flame", "a flame graph, as SVG", export_flame_graph},
    {"heatmap", "the hottest structs, or one, by cache line, as SVG", write_heat_map},
    {"script", "each sample, as perf script prints it", export_script},
    {"folded", "a line for each stack, for flame graph tools", export_folded},
    {"pprof", "a profile for pprof, with fields and owners as labels", export_pprof},
    {0},
};
