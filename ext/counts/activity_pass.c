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

struct located_function {
    struct location key;
    struct place *function;
};

// What the threads that count share. They cannot look up symbols, so that is done for every sampled location first.
struct activity_pass {
    struct time_grid grid;
    MAP(struct located_function) functions;
};

static void activity_pass_free(struct activity_pass *pass)
{
    map_free(&pass->functions);
}

static bool find_functions(struct activity_pass *pass, struct recording *recording, struct task *task)
{
    const struct rows *entries = recording_rows(recording, &code_entries, task);
    LOCAL_MAP(struct located_function, by_start);
    if (!entries)
        return false;
    rows_each (const struct code_entry, entry, entries) {
        struct place place = place_make(entry->key.code, PLACE_OF_CODE);
        if (!place_with_symbol(&place, task))
            return false;
        struct location start = {place.dso, place.symbol_address};
        struct located_function *first = map_put(&by_start, &start);
        struct located_function *located = map_put(&pass->functions, &entry->key.code);
        if (!first || !located)
            return false;
        if (!first->function) {
            first->function = place_at(entry->key.code, PLACE_OF_CODE);
            if (!first->function || !place_with_symbol(first->function, task))
                return false;
        }
        located->function = first->function;
    }
    return task_ok(task);
}

static struct place *function_of_sample(struct sample_stream *stream)
{
    const struct activity_pass *pass = stream->context;
    struct location location = sample_location(stream);
    const struct located_function *located = map_get(&pass->functions, &location);
    return located ? located->function : NULL;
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

ALWAYS_INLINE struct activity_entry *add_samples(struct map *entries, struct activity_key key, uint64_t samples,
                                                 uint64_t period)
{
    struct activity_entry *entry = tally_put(struct activity_entry, entries, &key);
    if (entry) {
        entry->samples += samples;
        entry->period += period;
    }
    return entry;
}

// Counts the stream's sample `samples` times.
static bool count_in_facets(struct sample_stream *stream, struct map *entries, struct place *function, uint64_t samples)
{
    const struct time_grid *grid = &((const struct activity_pass *)stream->context)->grid;
    const struct sample *sample = &stream->sample;
    struct event_thread thread = {sample->event, sample->pid, sample->tid, sample_comm(stream)};
    uint64_t period = samples * sample->period;
    int32_t fine_bin = NO_BIN, bin = NO_BIN;
    if ((uint64_t)sample->time - grid->start < grid->count * grid->width) {
        fine_bin = (int32_t)((sample->time - grid->start) / (grid->width / FINE_BINS_PER_BIN));
        bin = fine_bin / FINE_BINS_PER_BIN;
    }

    struct activity_entry *timed =
        add_samples(entries, (struct activity_key){thread, NULL, fine_bin, BY_THREAD_AND_FINE_BIN}, samples, period);
    if (!timed)
        return false;
    if (timed->samples == samples)
        timed->first_time = timed->last_time = sample->time;
    widen_times(timed, &(struct activity_entry){.first_time = sample->time, .last_time = sample->time});

    if (!add_samples(entries, (struct activity_key){thread, function, 0, BY_THREAD_AND_FUNCTION}, samples, period))
        return false;
    return thread_is_idle(&thread) ||
           add_samples(entries, (struct activity_key){{sample->event}, function, bin, BY_BIN_AND_FUNCTION}, samples,
                       period);
}

static struct place *function_at(struct sample_stream *stream, uint64_t ip)
{
    stream->sample.ip = (int64_t)ip;
    return function_of_sample(stream);
}

// A run of traced instructions has one thread and one time, and seldom leaves its function.
static bool count_step(struct sample_stream *stream, struct map *entries, const struct trace_step *step)
{
    sample_stream_show(stream, &step->context, stream->traced->steps.cpu, step->id);
    if (!step->count || !sample_is_selected(stream))
        return true;
    struct place *function = function_at(stream, step->start);
    if (function && function->symbol && function == function_at(stream, step->last))
        return count_in_facets(stream, entries, function, step->count);
    for (uint64_t ip = step->start; ip != step->next; ip = step_instruction_after(step, ip))
        if (!count_in_facets(stream, entries, function_at(stream, ip), 1))
            return false;
    return true;
}

static void count_activity(struct sample_stream *stream, struct map *entries, struct arena *arena)
{
    (void)arena;
    while (sample_stream_next(stream))
        if (!count_in_facets(stream, entries, function_of_sample(stream), 1))
            return;
    for (const struct trace_step *step; (step = sample_stream_next_step(stream));)
        if (!count_step(stream, entries, step))
            return;
}

static bool build_activity_entries(struct recording *recording, struct rows *rows, struct task *task)
{
    struct activity_pass pass CLEANUP(activity_pass_free) = {0};
    const struct tally_kind kind = {TALLY_LAYOUT(struct activity_entry, samples, period), count_activity,
                                    .counts_steps = true, .context = &pass, .merge = widen_times};
    LOCAL_TALLY(tally);
    return find_functions(&pass, recording, task) && recording_time_grid(recording, &pass.grid, task) &&
           tally_count(&tally, &kind, recording, task) && tally_move_to_rows(&tally, rows);
}

const struct row_source activity_entries = {sizeof(struct activity_entry), build_activity_entries};
