#include "symbols/preparation.h"

#include "base/exclusion.h"
#include "base/parallel.h"
#include "binary/debug_info.h"
#include "dataflow/cause.h"
#include "symbols/jit.h"
#include "symbols/kernel_parts.h"

// Opening uses the recording's memory, so only the slowest case, a kernel with no vmlinux, is left to a worker.
static bool add_work(struct preparation *preparation, struct dso *dso, struct place *place, struct task *task)
{
    dso_find_files(dso, task);
    if (place ? !place_with_address(place, task) : (dso->kind != DSO_KERNEL || dso->cached) && !dso_open(dso, task))
        return false;
    // A kernel may be added both before and after one of its modules has opened it.
    uint64_t key = dso->cached && dso->kind != DSO_KERNEL ? (uintptr_t)dso->cached : (uintptr_t)dso;
    struct binary_work *work = map_put(&preparation->binaries, &key);
    if (work)
        work->dso = dso;
    return work && (!place || vector_push(&work->places, (struct place_work){place->address, place}));
}

bool preparation_add(struct preparation *preparation, struct dso *dso, struct place *place, struct task *task)
{
    return place ? add_work(preparation, dso, place, task) : vector_push(&preparation->unopened, dso);
}

void preparation_add_once(struct preparation *preparation, struct place *place, struct task *task)
{
    size_t known = preparation->added.count;
    if (place && map_put(&preparation->added, &(uint64_t){(uintptr_t)place}) && preparation->added.count > known &&
        task_ok(task))
        add_work(preparation, place->dso, place, task);
}

// The kernel, if it has parts that the query will need, and there are modules to open meanwhile; or NULL.
static struct dso *kernel_to_unpack(const struct preparation *preparation, struct task *task)
{
    vector_each (item, &preparation->unopened) {
        struct dso *kernel = (*item)->set->kernel;
        if ((*item)->kind == DSO_MODULE && (*item)->set->expects_code)
            return dso_open(kernel, task) && kernel->parts ? kernel : NULL;
    }
    return NULL;
}

struct dso_opening {
    struct preparation *preparation;
    struct dso *kernel;
};

// Unpacking a kernel takes about as long as opening its modules, and needs none of the recording's memory.
static bool open_or_unpack(void *context, size_t index, struct task *task)
{
    const struct dso_opening *opening = context;
    if (index) {
        kernel_parts_btf(opening->kernel);
        return task_ok(task);
    }
    vector_each (dso, &opening->preparation->unopened)
        if (!add_work(opening->preparation, *dso, NULL, task))
            return false;
    return true;
}

static void prepare_flow(struct place *place, struct task *task)
{
    const struct flow_step *step = place_flow_step(place, task);
    if (step)
        cause_prepare(&(struct stop){place_analysis(place), dso_binary(place->dso), step, task, .is_maskable = true});
}

static void prepare_place(struct place *place, unsigned needs, struct task *task)
{
    if (needs & NEEDS_SYMBOLS)
        place_with_symbol(place, task);
    if (needs & NEEDS_LINES)
        place_with_line(place, task);
    if (needs & NEEDS_INLINED)
        place_with_inlined(place, task);
    if (needs & NEEDS_SOURCE_FRAMES)
        place_with_source_frames(place, task);
    if (needs & NEEDS_FLOW)
        prepare_flow(place, task);
    else if ((needs & NEEDS_TYPES) && place_with_instruction(place, task))
        place_own_typing(place, task);
}

static unsigned dwarf_parts_for(unsigned needs)
{
    unsigned parts = 0;
    if (needs & (NEEDS_LINES | NEEDS_SOURCE_FRAMES))
        parts |= DWARF_LINES;
    if (needs & (NEEDS_INLINED | NEEDS_SOURCE_FRAMES | NEEDS_TYPES))
        parts |= DWARF_NAMES;
    if (needs & NEEDS_TYPES)
        parts |= DWARF_LOCATIONS;
    return parts;
}

// Whether its places are worked out through the readers of a binary.
static bool has_readers(const struct binary_work *work, unsigned needs)
{
    const struct dso *dso = work->dso;
    if (!work->places.count || !dso->cached || jit_is_injected(dso->path))
        return false;
    if (needs & NEEDS_TYPES)
        return dso_binary(dso);
    return dwarf_parts_for(needs) && dso_elf_binary(dso);
}

// One thread's part in one binary.
struct binary_reading {
    struct binary_work *work;
    unsigned reader, needs;
    struct task *task;
};

static bool continues(const struct binary_reading *reading, double progress)
{
    return task_continues(reading->task, reading->needs & NEEDS_TYPES ? "finding types" : "finding lines", progress);
}

static void read_alone(const struct binary_reading *reading)
{
    struct binary_work *work = reading->work;
    if (dso_open(work->dso, reading->task))
        dso_symbols(work->dso);
    vector_each (item, &work->places) {
        prepare_place(item->place, reading->needs, reading->task);
        if (!continues(reading, (double)(item - work->places.items) / (double)work->places.count))
            break;
    }
}

// Also reads what the readers then share: the symbols, and for types the first reader's analysis.
static void divide_once(void *context)
{
    const struct binary_reading *reading = context;
    struct binary_work *work = reading->work;
    struct cached_binary *cached = work->dso->cached;
    if (work->is_divided)
        return;
    work->is_divided = true;
    if ((reading->needs & NEEDS_TYPES) && !cached_binary_analysis(cached))
        return;
    reader_shares_divide(&work->shares, cached, &work->places, reading->needs & NEEDS_TYPES);
    work->allows_help = debug_info_allows_other_readers(binary_debug_info(cached->binary, 0));
    if (memory_failed())
        reader_shares_free(&work->shares);
}

static bool read_stretch(const struct binary_reading *reading, const struct code_stretch *stretch, double progress)
{
    for (size_t i = stretch->first; i < stretch->end; i++) {
        struct place *place = reading->work->places.items[i].place;
        place_set_reader(place, reading->reader);
        prepare_place(place, reading->needs, reading->task);
        if (!(reading->needs & NEEDS_TYPES)) // another reader may have its function's analysis
            place_forget_reader(place);
    }
    return continues(reading, progress);
}

static bool read_batch(const struct binary_reading *reading, const struct stretch_batch *batch)
{
    struct reader_shares *shares = &reading->work->shares;
    double progress = 1 - (double)batch->size_left / (double)(shares->batches.items[0].size_left + 1);
    for (size_t i = batch->first; i < batch->end; i++) {
        struct code_stretch *stretch = &shares->stretches.items[i];
        if (stretch->is_bound)
            continue;
        stretch->reader = reading->reader;
        if (!read_stretch(reading, stretch, progress))
            return false;
    }
    return true;
}

static void read_share(struct binary_reading *reading)
{
    struct binary_work *work = reading->work;
    binary_inflate_ahead(work->dso->cached->binary, dwarf_parts_for(reading->needs));
    run_exclusively(&work->lock, divide_once, reading, reading->task);
    if (!task_ok(reading->task))
        return;
    vector_each (stretch, &work->shares.stretches)
        if (stretch->is_bound && stretch->reader == reading->reader && !read_stretch(reading, stretch, -1))
            return;
    if (reading->reader && !(work->allows_help && reader_shares_need_help(&work->shares)))
        return;
    const struct stretch_batch *batch = reader_shares_take(&work->shares);
    while (batch && read_batch(reading, batch))
        batch = reader_shares_take(&work->shares);
}

// The jobs are every binary's first reader, then every binary's second, and so on.
static bool read_binary(void *context, size_t index, struct task *task)
{
    const struct preparation *preparation = context;
    size_t count = preparation->binaries.count;
    struct binary_reading reading = {&preparation->binaries.items[index % count], index / count, preparation->needs,
                                     task};
    if (has_readers(reading.work, reading.needs))
        read_share(&reading);
    else if (!reading.reader)
        read_alone(&reading);
    return task_ok(task);
}

// A reader that an earlier query used has functions bound to it, even if there are fewer threads now.
static unsigned count_readers(const struct preparation *preparation)
{
    if (!dwarf_parts_for(preparation->needs))
        return 1;
    unsigned count = preparation->threads ? preparation->threads : 1;
    vector_each (work, &preparation->binaries)
        if (work->dso->cached && count < work->dso->cached->reader_count)
            count = work->dso->cached->reader_count;
    return count < MOST_READERS ? count : MOST_READERS;
}

static void bind_functions(const struct binary_work *work)
{
    vector_each (stretch, &work->shares.stretches)
        cached_binary_bind(work->dso->cached, stretch->key, stretch->reader);
}

static int compare_sizes(const void *a, const void *b)
{
    const struct binary_work *first = a, *second = b;
    int order = COMPARE(second->places.count, first->places.count);
    return order ? order : COMPARE(first->dso->index, second->dso->index);
}

bool preparation_run(struct preparation *preparation, struct task *task)
{
    struct dso_opening opening = {preparation, kernel_to_unpack(preparation, task)};
    if (task_ok(task))
        parallel_run(task, preparation->threads, opening.kernel ? 2 : 1, open_or_unpack, &opening);
    vector_free(&preparation->unopened);
    map_free(&preparation->added);
    vector_sort(&preparation->binaries, compare_sizes);
    size_t job_count = preparation->binaries.count * count_readers(preparation);
    if (task_ok(task))
        parallel_run(task, preparation->threads, job_count, read_binary, preparation);
    vector_each (work, &preparation->binaries) {
        if (task_ok(task) && (preparation->needs & NEEDS_TYPES))
            bind_functions(work);
        reader_shares_free(&work->shares);
        vector_free(&work->places);
    }
    map_free(&preparation->binaries);
    return task_ok(task);
}
