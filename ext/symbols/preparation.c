#include "symbols/preparation.h"

#include "base/parallel.h"
#include "symbols/kernel_parts.h"

// Opening uses the recording's memory, so only the slowest case, a kernel with no vmlinux, is left to a worker.
static bool add_work(struct preparation *preparation, struct dso *dso, struct place *place, struct task *task)
{
    dso_find_files(dso, task);
    if (place ? !place_with_address(place, task) : (dso->kind != DSO_KERNEL || dso->cached) && !dso_open(dso, task))
        return false;
    uint64_t key = dso->cached ? (uintptr_t)dso->cached : (uintptr_t)dso;
    struct binary_work *work = map_put(&preparation->binaries, &key);
    if (work)
        work->dso = dso;
    return work && (!place || vector_push(&work->places, (struct place_work){place->address, place}));
}

bool preparation_add(struct preparation *preparation, struct dso *dso, struct place *place, struct task *task)
{
    return place ? add_work(preparation, dso, place, task) : vector_push(&preparation->unopened, dso);
}

// The kernel, if it has parts that the query will need; or NULL.
static struct dso *kernel_to_unpack(const struct preparation *preparation, struct task *task)
{
    vector_each (item, &preparation->unopened) {
        struct dso *dso = *item;
        if (dso->kind == DSO_KERNEL && dso->set->expects_code)
            return dso_open(dso, task) && dso->parts ? dso : NULL;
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
    if (!step)
        return;
    flow_each_edge (edge, step)
        if (edge->from->access)
            analysis_type_at(cached_binary_analysis(place->dso->cached), edge->from->address, task);
}

static void prepare_place(struct place *place, unsigned needs, struct task *task)
{
    if (needs & NEEDS_SYMBOLS)
        place_with_symbol(place, task);
    if (needs & NEEDS_LINES)
        place_with_line(place, task);
    if (needs & NEEDS_FLOW)
        prepare_flow(place, task);
    else if ((needs & NEEDS_TYPES) && place_with_instruction(place, task))
        place_own_typing(place, task);
}

static bool prepare_binary(void *context, size_t index, struct task *task)
{
    const struct preparation *preparation = context;
    struct binary_work *work = &preparation->binaries.items[index];
    if (dso_open(work->dso, task))
        dso_symbols(work->dso);
    if (!vector_sort_by(&work->places, address)) // so that a function's facts are still in the CPU's cache
        return false;
    vector_each (item, &work->places) {
        prepare_place(item->place, preparation->needs, task);
        if (!task_continues(task, preparation->needs & NEEDS_TYPES ? "finding types" : "finding lines",
                            (double)(item - work->places.items) / (double)work->places.count))
            break;
    }
    return task_ok(task);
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
    vector_sort(&preparation->binaries, compare_sizes);
    if (task_ok(task))
        parallel_run(task, preparation->threads, preparation->binaries.count, prepare_binary, preparation);
    vector_each (work, &preparation->binaries)
        vector_free(&work->places);
    map_free(&preparation->binaries);
    return task_ok(task);
}
