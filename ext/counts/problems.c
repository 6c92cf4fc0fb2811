#include "counts/problems.h"

#include "btf/source.h"
#include "counts/skid_problems.h"
#include "counts/stack_flaws.h"
#include "counts/step_counts.h"
#include "counts/touched.h"
#include "counts/trace_problems.h"
#include "streams/selector.h"
#include "symbols/jit.h"

void problems_add(struct rows *problems, const char *kind, const char *subject, uint64_t count, const char *advice)
{
    if (count)
        rows_add(problems, (struct problem){kind, subject, (int64_t)count, advice});
}

static void add_file_problems(struct recording *recording, struct rows *problems)
{
    const struct perf_file *file = recording->file;
    const char *path = pool_printable(&recording->pool, file->path);
    uint64_t cut_bytes = 0;
    vector_each (part, &file->source.parts)
        cut_bytes += part->leftover;
    problems_add(problems, "unreadable recording", path, recording->open_error != NULL, recording->open_error);
    problems_add(
        problems, "unfinished recording", path, file->is_unfinished,
        "perf did not finish it, so event names and build ids are missing; stop perf with Ctrl-C, not SIGKILL");
    problems_add(problems, "cut off", path,
                 file->missing_bytes   ? file->missing_bytes
                 : file->is_unfinished ? 0
                                       : cut_bytes,
                 "the count is of bytes that are missing or were left out; copy the file again");
    problems_add(problems, "unknown features", path, file->unknown_features,
                 "header sections from a newer perf were skipped");
    const struct timeline *timeline = recording->timeline;
    if (!timeline)
        return;
    problems_add(problems, "nothing selected", recording->selection->description,
                 recording->selector && recording->selector->selects_no_sample,
                 "no sample passes these filters; without them, report_threads and report_timeline show what there is");
    add_trace_problems(recording, problems);
    // perf ends a recording with each event's total of what the kernel's records already reported.
    uint64_t lost = timeline->lost_samples > timeline->lost_records ? timeline->lost_samples : timeline->lost_records;
    problems_add(problems, "lost samples", path, lost, "record with a larger buffer (-m) or a lower rate");
    problems_add(problems, "throttled", path, timeline->throttles,
                 "the kernel paused sampling; record at a lower rate");
    problems_add(problems, "unknown records", path, timeline->unknown_records,
                 "records from a newer perf were skipped");
    problems_add(problems, "incomplete mappings", path, timeline->unfinished_maps,
                 "record with a longer --proc-map-timeout");
}

static void add_with_status(struct rows *problems, const char *kind, const struct dso *dso, uint64_t count,
                            const char *remedy)
{
    struct pool *pool = &dso->set->pool;
    if (count)
        rows_add(problems, (struct problem){kind, pool_printable(pool, dso->path), (int64_t)count,
                                            pool_format(pool, "%s (%s)", remedy, dso->status), remedy});
}

// A kernel or a module without DWARF.
static void add_kernel_problem(struct dso *dso, uint64_t count, struct rows *problems)
{
    bool has_btf = btf_is_readable(cached_binary_whole(dso->cached)), is_kernel = dso->kind == DSO_KERNEL;
    if (!has_btf)
        add_with_status(
            problems, "no debug information", dso, count,
            "types need the machine's /sys/kernel/btf under symfs=DIR; lines need the kernel's debug package");
    else if (!dso_binary(dso))
        add_with_status(problems, "missing code", dso, count,
                        is_kernel ? "BTF gives its types, but fields and instructions need its code: give its vmlinuz "
                                    "as vmlinux=FILE, or record with --kcore"
                                  : "BTF gives its types, but fields and instructions need its code: put its .ko file "
                                    "in binaries=DIR, or record with --kcore");
    else
        problems_add(
            problems, "no source lines", pool_printable(&dso->set->pool, dso->path), count,
            "its types are from BTF; lines, and the fields that BTF cannot show, need the kernel's debug package");
}

static void add_dso_problem(struct dso *dso, uint64_t count, bool is_complete, struct rows *problems)
{
    struct pool *pool = &dso->set->pool;
    if (dso->kind == DSO_NOWHERE && is_complete)
        problems_add(problems, "unmapped addresses", NULL, count,
                     "no mapping holds them: they are in a hypervisor or a guest, or the mapping's record was lost");
    if (!dso->status)
        return;
    const char *path = pool_printable(pool, dso->path);
    bool is_kernel = dso->kind == DSO_KERNEL, is_compiled = dso->kind == DSO_JIT_MAP || dso->kind == DSO_LISTED;
    const char *remedy = is_kernel                       ? "give vmlinux=FILE or kallsyms=FILE"
                         : dso->kind == DSO_GUEST_KERNEL ? "give guest_kallsyms=FILE"
                         : is_compiled ? "have the runtime write a JIT map, and keep it in place or in binaries=DIR"
                                       : "give symfs=DIR, binaries=DIR or debuginfod=1";
    const struct binary *binary = dso_elf_binary(dso);
    bool has_dwarf = binary && binary_has_dwarf(binary);
    if (!binary && !dso->list.table.symbols.count)
        add_with_status(problems, "missing binary", dso, count, remedy);
    else if (dso->list.bad_lines)
        problems_add(problems, "unreadable lines", dso->file, dso->list.bad_lines, dso->status);
    else if (has_dwarf && !binary->image->has_code)
        problems_add(problems, "missing code", path, count,
                     pool_format(pool, "only its debug file was found; %s", remedy));
    else if (is_complete && !has_dwarf && dso->cached && dso->kind != DSO_FILE)
        add_kernel_problem(dso, count, problems);
    else if (is_complete && !is_compiled && !has_dwarf && !jit_is_injected(dso->path))
        add_with_status(problems, "no debug information", dso, count,
                        is_kernel ? "types and lines need vmlinux=FILE"
                                  : "types and lines need it: build with -g, or install its debug package");
    const char *restore = "types and inlined calls need it: restore the file, or put it in binaries=DIR";
    if (dso->has_faulty_debug_info)
        add_with_status(problems, "incomplete debug information", dso, count, restore);
    else if (!is_complete && binary && binary_has_missed_unit(binary))
        problems_add(problems, "incomplete debug information", path, count,
                     "a .dwo or .dwp file is missing; `binaries.status` says which");
}

static void add_contested_code(struct recording *recording, const struct rows *touches, struct rows *problems,
                               struct task *task)
{
    uint64_t *counts AUTO_FREE = memory_zeroed(recording->dsos.all.count, sizeof *counts);
    if (!counts)
        return;
    rows_each (const struct touch, touch, touches) {
        struct place *place = touch->key;
        if (place->dso->list.contested.count && place_with_address(place, task) &&
            symbol_list_is_contested(&place->dso->list, place->address, 1))
            counts[place->dso->index] += touch->samples ? touch->samples : touch->branches;
    }
    vector_each (dso, &recording->dsos.all)
        problems_add(problems, "replaced code", (*dso)->file, counts[(*dso)->index],
                     "several functions had these addresses in turn, so they have no name; have the runtime write a "
                     "jitdump, and record with -k mono");
}

static void add_patched_code(struct recording *recording, const struct rows *touches, struct rows *problems,
                             struct task *task)
{
    uint64_t count = 0;
    rows_each (const struct touch, touch, touches) {
        struct place *place = touch->key;
        const struct binary *binary = touch->samples && place_with_address(place, task) ? dso_binary(place->dso) : NULL;
        if (binary && binary_uncertain_site(binary, place->address))
            count += touch->samples;
    }
    if (count)
        problems_add(problems, "patched code", recording->dsos.kernel->path, count,
                     "the kernel rewrites these instructions, so what ran is not known; record with --kcore");
}

static bool add_binary_problems(struct recording *recording, struct rows *problems, struct task *task)
{
    const struct rows *touches = recording_rows(recording, &touched_places, task);
    struct touch *totals AUTO_FREE = memory_zeroed(recording->dsos.all.count, sizeof *totals);
    if (!touches || !totals)
        return false;
    rows_each (const struct touch, touch, touches) {
        struct touch *total = &totals[touch->key->dso->index];
        *total = (struct touch){touch->key, total->samples + touch->samples, total->branches + touch->branches};
    }
    const struct rows *gaps = recording_rows(recording, &gap_counts, task);
    if (!gaps)
        return false;
    rows_each (const struct gap_count, gap, gaps) {
        struct dso *dso = gap->key.owner;
        if (dso && dso != recording->dsos.nowhere)
            totals[dso->index] = (struct touch){place_at((struct location){dso, UNKNOWN}, PLACE_OF_CODE),
                                                totals[dso->index].samples, totals[dso->index].branches + gap->count};
    }
    vector_each (item, &recording->dsos.all) {
        const struct touch *total = &totals[(*item)->index];
        uint64_t count = total->samples ? total->samples : total->branches;
        if ((total->key || *item == recording->dsos.elf_file) && dso_check_debug_info(*item, task))
            add_dso_problem(*item, count || *item == recording->dsos.nowhere ? count : 1, true, problems);
    }
    add_contested_code(recording, touches, problems, task);
    add_patched_code(recording, touches, problems, task);
    return true;
}

static bool add_orphans(struct recording *recording, struct rows *problems, struct task *task)
{
    struct record_reader reader CLEANUP(record_reader_close);
    record_reader_open(&reader, &recording->file->source, 0, recording->file->events.count == 1 ? 0 : UINT64_MAX, task);
    uint64_t orphans = 0;
    for (struct record record; record_read(&reader, &record);)
        orphans += record.type == PERF_RECORD_SAMPLE && !event_of_record(recording->file, &record);
    problems_add(problems, "samples of no event", pool_printable(&recording->pool, recording->file->path), orphans,
                 "the header does not list their event, so they were skipped");
    return task_ok(task);
}

static bool build_problems(struct recording *recording, struct rows *problems, struct task *task)
{
    if (!recording_timeline(recording, task))
        return false;
    add_file_problems(recording, problems);
    return add_orphans(recording, problems, task) && add_binary_problems(recording, problems, task) &&
           add_gap_problems(recording, problems, task) && add_skid_problems(recording, problems, task) &&
           add_stack_problems(recording, problems, task);
}

const struct row_source all_problems = {sizeof(struct problem), build_problems};

void problems_take_new(struct recording *recording, struct rows *problems)
{
    struct rows met AUTO_FREE = {.row_size = sizeof(struct problem)};
    recording->dsos.has_new_problems = false;
    add_file_problems(recording, &met);
    add_met_stack_problems(recording, &met);
    vector_each (dso, &recording->dsos.all)
        if ((*dso)->was_needed)
            add_dso_problem(*dso, (uint64_t)UNKNOWN, false, &met);
    rows_each (const struct problem, problem, &met) {
        uint64_t key = hash_text(problem->subject, hash_text(problem->kind, 0));
        if (!pointer_map_get(&recording->announced, key) && pointer_map_set(&recording->announced, key, recording))
            rows_add(problems, *problem);
    }
}
