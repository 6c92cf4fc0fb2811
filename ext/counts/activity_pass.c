#include "counts/activity_pass.h"

#include "counts/code_entries.h"
#include "streams/time_span.h"
#include "streams/trace_stream.h"

static uint64_t next_round_number(uint64_t number)
{
    uint64_t first_digit = number;
    while (first_digit >= 10)
        first_digit /= 10;
    return first_digit == 2 ? number / 2 * 5 : number * 2;
}

bool recording_time_grid(struct recording *recording, struct time_grid *grid, struct task *task)
{
    *grid = (struct time_grid){0};
    const struct interval *whole = recording_time_span(recording, task);
    const struct interval *selected = whole ? selected_time_span(recording, task) : NULL;
    if (!selected)
        return task_ok(task);
    uint64_t first = selected->first - whole->first, last = selected->last - whole->first;
    uint64_t width = FINE_BINS_PER_BIN;
    while (last / width - first / width >= MOST_BINS)
        width = next_round_number(width);
    *grid =
        (struct time_grid){whole->first, whole->first + first / width * width, width, last / width - first / width + 1};
    return true;
}

struct numbered_location {
    struct location key;
    size_t function;
};

// What the threads that count share. They cannot look up symbols, so that is done for every sampled location first.
struct activity_pass {
    struct time_grid grid;
    VECTOR(struct place *) functions; // the first is NULL, for a location that has no entry
    MAP(struct numbered_location) locations;
};

static void activity_pass_free(struct activity_pass *pass)
{
    vector_free(&pass->functions);
    map_free(&pass->locations);
}

static bool find_functions(struct activity_pass *pass, struct recording *recording, struct task *task)
{
    const struct rows *entries = recording_rows(recording, &code_entries, task);
    LOCAL_MAP(struct numbered_location, starts);
    if (!entries || !vector_push(&pass->functions, NULL))
        return false;
    rows_each (const struct code_entry, entry, entries) {
        struct place place = place_make(entry->key.code, PLACE_OF_CODE);
        if (!place_with_symbol(&place, task))
            return false;
        struct location key = {place.dso, place.symbol_address};
        struct numbered_location *start = map_put(&starts, &key);
        struct numbered_location *location = map_put(&pass->locations, &entry->key.code);
        if (!start || !location)
            return false;
        if (!start->function) {
            start->function = pass->functions.count;
            struct place *kept = place_at(entry->key.code, PLACE_OF_CODE);
            if (!kept || !place_with_symbol(kept, task) || !vector_push(&pass->functions, kept))
                return false;
        }
        location->function = start->function;
    }
    return true;
}

// Samples that follow one another mostly have one thread and one fine bin. Such a run is summed in arrays, and reaches
// the map only when it ends.
struct run_counter {
    struct sample_stream *stream;
    const struct activity_pass *pass;
    struct map *entries;

    struct activity_entry run;
    struct interval times; // of its fine bin
    struct activity_sums *by_function;
    size_t *met_functions, met_count; // those that have sums, in the order met
};

static void run_counter_free(struct run_counter *counter)
{
    free(counter->by_function);
    free(counter->met_functions);
}

static void widen_times(void *sum, const void *more)
{
    struct activity_entry *entry = sum;
    const struct activity_entry *other = more;
    if (other->first_time < entry->first_time)
        entry->first_time = other->first_time;
    if (other->last_time > entry->last_time)
        entry->last_time = other->last_time;
}

static const struct tally_kind by_facet;

ALWAYS_INLINE bool add_to_facet(struct map *entries, struct activity_key key, struct activity_sums sums)
{
    struct activity_entry *entry = tally_put(struct activity_entry, entries, &key);
    if (entry)
        activity_sums_add(&entry->sums, sums);
    return entry;
}

static bool flush_functions(struct run_counter *counter)
{
    struct event_thread thread = counter->run.key.thread;
    int32_t bin = bin_of_fine_bin(counter->run.key.bin);
    for (size_t i = 0; i < counter->met_count; i++) {
        size_t number = counter->met_functions[i];
        struct place *function = counter->pass->functions.items[number];
        struct activity_key of_thread = {thread, function, 0, BY_THREAD_AND_FUNCTION};
        struct activity_key of_bin = {{thread.event}, function, bin, BY_BIN_AND_FUNCTION};
        if (!add_to_facet(counter->entries, of_thread, counter->by_function[number]))
            return false;
        if (!thread_is_idle(&thread) && !add_to_facet(counter->entries, of_bin, counter->by_function[number]))
            return false;
        counter->by_function[number] = (struct activity_sums){0};
    }
    counter->met_count = 0;
    return true;
}

static bool is_same_thread(const struct event_thread *a, const struct event_thread *b)
{
    return a->tid == b->tid && a->event == b->event && a->pid == b->pid && a->comm == b->comm;
}

static bool end_run(struct run_counter *counter)
{
    return !counter->run.sums.samples || tally_add(counter->entries, &by_facet, &counter->run);
}

// The sums by function go on until the thread changes, or the whole bin.
static bool start_run(struct run_counter *counter, struct event_thread thread, int64_t time)
{
    const struct time_grid *grid = &counter->pass->grid;
    uint64_t offset = (uint64_t)time - grid->start, width = grid->width / FINE_BINS_PER_BIN;
    int32_t fine_bin = NO_BIN;
    counter->times = (struct interval){time, time};
    if (offset < grid->count * grid->width) {
        fine_bin = (int32_t)(offset / width);
        counter->times.first = grid->start + fine_bin * width;
        counter->times.last = counter->times.first + width - 1;
    }
    const struct activity_key *last = &counter->run.key;
    bool goes_on = is_same_thread(&thread, &last->thread) && bin_of_fine_bin(fine_bin) == bin_of_fine_bin(last->bin);
    if (!end_run(counter) || (!goes_on && !flush_functions(counter)))
        return false;
    counter->run = (struct activity_entry){{thread, NULL, fine_bin, BY_THREAD_AND_FINE_BIN}, {0}, time, time};
    return true;
}

// Counts the stream's sample `samples` times.
ALWAYS_INLINE bool count_in_run(struct run_counter *counter, size_t function, uint64_t samples)
{
    const struct sample *sample = &counter->stream->sample;
    struct event_thread thread = {sample->event, sample->pid, sample->tid, sample_comm(counter->stream)};
    bool is_in_bin = (uint64_t)sample->time >= counter->times.first && (uint64_t)sample->time <= counter->times.last;
    if (!(is_in_bin && is_same_thread(&thread, &counter->run.key.thread)) && !start_run(counter, thread, sample->time))
        return false;
    struct activity_sums sums = {samples, samples * sample->period};
    activity_sums_add(&counter->run.sums, sums);
    widen_times(&counter->run, &(struct activity_entry){.first_time = sample->time, .last_time = sample->time});
    if (!counter->by_function[function].samples)
        counter->met_functions[counter->met_count++] = function;
    activity_sums_add(&counter->by_function[function], sums);
    return true;
}

ALWAYS_INLINE size_t function_of_sample(struct run_counter *counter)
{
    struct location key = sample_location(counter->stream);
    const struct numbered_location *location = map_get(&counter->pass->locations, &key);
    return location ? location->function : 0;
}

static size_t function_at(struct run_counter *counter, uint64_t ip)
{
    counter->stream->sample.ip = (int64_t)ip;
    return function_of_sample(counter);
}

// The instructions of a step have one thread and one time, and seldom leave their function.
static bool count_step(struct run_counter *counter, const struct trace_step *step)
{
    struct sample_stream *stream = counter->stream;
    sample_stream_show(stream, &step->context, stream->traced->steps.cpu, step->id);
    if (!step->count || !sample_is_selected(stream))
        return true;
    size_t function = function_at(counter, step->start);
    if (function == function_at(counter, step->last))
        return count_in_run(counter, function, step->count);
    for (uint64_t ip = step->start; ip != step->next; ip = step_instruction_after(step, ip))
        if (!count_in_run(counter, function_at(counter, ip), 1))
            return false;
    return true;
}

static void count_activity(struct sample_stream *stream, struct map *entries, struct arena *arena)
{
    (void)arena;
    const struct activity_pass *pass = stream->context;
    struct run_counter counter CLEANUP(run_counter_free) = {stream, pass, entries};
    counter.by_function = memory_zeroed(pass->functions.count, sizeof *counter.by_function);
    counter.met_functions = memory_zeroed(pass->functions.count, sizeof *counter.met_functions);
    if (!counter.by_function || !counter.met_functions)
        return;
    while (sample_stream_next(stream))
        if (!count_in_run(&counter, function_of_sample(&counter), 1))
            return;
    for (const struct trace_step *step; (step = sample_stream_next_step(stream));)
        if (!count_step(&counter, step))
            return;
    if (end_run(&counter))
        flush_functions(&counter);
}

static const struct tally_kind by_facet = {TALLY_LAYOUT(struct activity_entry, sums, sums), count_activity,
                                           .merge = widen_times, .counts_steps = true};

static bool build_activity_entries(struct recording *recording, struct rows *rows, struct task *task)
{
    struct activity_pass pass CLEANUP(activity_pass_free) = {0};
    struct tally_kind kind = by_facet;
    kind.context = &pass;
    LOCAL_TALLY(tally);
    return find_functions(&pass, recording, task) && recording_time_grid(recording, &pass.grid, task) &&
           tally_count(&tally, &kind, recording, task) && tally_move_to_rows(&tally, rows);
}

const struct row_source activity_entries = {sizeof(struct activity_entry), build_activity_entries};
