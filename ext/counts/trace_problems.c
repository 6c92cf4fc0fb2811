#include "counts/trace_problems.h"

#include "counts/step_counts.h"

#include <inttypes.h>

static const char *undecoded_advice(const struct trace *trace, struct pool *pool)
{
    const char *cause = "only Intel PT, CoreSight ETM and Arm SPE are decoded";
    if (trace->units.unknown_version)
        cause = pool_format(pool, "its metadata has version %" PRIu64 ", which is newer than this dtprof",
                            trace->units.unknown_version);
    else if (trace->decoder == &intel_pt_decoder && !trace->decoder->contents)
        cause = "this dtprof was built without libipt";
    else if (trace->decoder && trace->decoder->contents)
        cause = "its metadata names no trace unit of a known kind, or no event of the recording";
    return pool_format(
        pool, "the count is of bytes; %s, but `perf inject --itrace=i1000il --strip` turns trace into branch stacks",
        cause);
}

void add_trace_problems(struct recording *recording, struct rows *problems)
{
    const struct trace *trace = recording->timeline->trace;
    const char *path = pool_printable(&recording->pool, recording->file->path);
    const char *name = trace->decoder ? trace->decoder->name : path;
    problems_add(problems, "undecoded trace", name, trace->undecoded_bytes, undecoded_advice(trace, &recording->pool));
    problems_add(
        problems, "missing trace", path, trace->missing_bytes,
        "the count is of bytes that the kernel announced and the file lacks; record with a larger buffer (-m ,PAGES)");
    problems_add(problems, "trace buffer full", path, trace->truncations,
                 "trace was lost until the buffer was read; record with a larger buffer (-m ,PAGES) or with --filter");
    if (trace->decoder && trace->decoder->collision_problem)
        problems_add(problems, trace->decoder->collision_problem, path, trace->collisions,
                     trace->decoder->collision_advice);
    vector_each (event, &recording->file->events)
        problems_add(problems, "undecoded trace", (*event)->name, ((*event)->sample_type & PERF_SAMPLE_AUX) != 0,
                     "the trace that --aux-sample puts inside samples is not decoded; record snapshots with -S");
    problems_add(problems, "trace on another clock", path, trace->is_on_other_clock,
                 "its timestamps cannot be put on the clock that -k chose, so they are not used; record without -k");
}

bool add_gap_problems(struct recording *recording, struct rows *problems, struct task *task)
{
    static const struct {
        const char *kind, *advice;
    } causes[] = {
        [GAP_MISSING_CODE] = {"trace without code",
                              "it cannot be followed without the binary; give symfs=DIR, binaries=DIR or vmlinux=FILE, "
                              "or record a kernel and its modules with --kcore"},
        [GAP_OVERFLOW] =
            {"trace overflow",
             "the hardware dropped trace; record less of it, with --filter or without timestamps and cycle counts"},
        [GAP_DAMAGE] =
            {"damaged trace",
             "what the trace had not confirmed before it was left out, and decoding went on at the next sync point"},
        [GAP_MISMATCH] = {"trace contradicts code",
                          "the trace is damaged, or the code was changed at run time (for a kernel, record with "
                          "--kcore); what it had not confirmed before was left out"},
        [GAP_UNSUPPORTED] =
            {"unsupported trace",
             "it uses an instruction set or a setting that is not decoded; record with the defaults of the event"},
        [GAP_UNKNOWN_UNIT] = {"unknown trace source",
                              "frames with an id that the recording does not describe were skipped"},
        [GAP_GUEST] = {"trace of a guest", "what a virtual machine ran is left out; record inside it"},
        [GAP_NO_SYNC] = {"trace without sync point",
                         "a buffer had no place to start decoding at; record with a larger buffer (-m ,PAGES)"},
    };
    const struct rows *gaps = recording_rows(recording, &gap_counts, task);
    if (!gaps)
        return false;
    rows_each (const struct gap_count, gap, gaps) {
        const struct dso *dso = gap->key.owner;
        const char *subject = dso && dso != recording->dsos.nowhere ? pool_printable(&recording->pool, dso->path)
                                                                    : recording->timeline->trace->event->name;
        problems_add(problems, causes[gap->key.cause].kind, subject, gap->count, causes[gap->key.cause].advice);
    }
    return true;
}
