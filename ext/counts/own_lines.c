#include "counts/own_lines.h"

#include "counts/sample_counts.h"
#include "counts/stack_counts.h"
#include "symbols/authorship.h"

// Of the functions at one place, the one whose line is closest to the program.
struct own_frame {
    const struct place *key;
    bool is_chosen, has_line;
    enum authorship authorship;
    struct source_frame frame;
    const char *callee; // the function that is inlined into it there, or NULL
    uint64_t hash;
};

struct line_counting {
    struct task *task;
    MAP(struct own_frame) frames;
    struct tally rows;
};

static void line_counting_free(struct line_counting *counting)
{
    map_free(&counting->frames);
    tally_free(&counting->rows);
}

static const char *name_at(const struct place *place, size_t depth)
{
    bool is_inlined = depth + 1 < place->source_frame_count;
    return is_inlined || !place->symbol ? place->source_frames[depth].function : place->symbol;
}

static void consider(struct own_frame *own, struct source_frame frame, const char *callee)
{
    if (!frame.file || frame.line == UNKNOWN)
        return;
    // Among the system's functions, the outermost is the one that a reader would know.
    enum authorship authorship = authorship_of(own->key->dso, &frame);
    if (own->has_line && authorship >= own->authorship && own->authorship != BY_SYSTEM)
        return;
    own->has_line = true;
    own->authorship = authorship;
    own->frame = frame;
    own->callee = callee;
}

static void choose_frame(struct own_frame *own, struct place *place, struct task *task)
{
    own->frame = (struct source_frame){place->symbol, NULL, UNKNOWN};
    for (size_t depth = 0; depth < place->source_frame_count; depth++) {
        struct source_frame frame = place->source_frames[depth];
        frame.function = name_at(place, depth);
        consider(own, frame, depth ? name_at(place, depth - 1) : NULL);
    }
    // A JIT compiler gives lines, but nothing of what it inlined.
    if (!place->source_frame_count && place_with_line(place, task))
        consider(own, (struct source_frame){place->symbol, place->source_file, place->source_line}, NULL);
    else
        own->frame.file = source_path(place->dso->set, own->frame.file);
    uint64_t hash = hash_text(own->frame.function, hash_text(place->dso_name, 0) + 1);
    own->hash = hash_mix(hash_text(own->frame.file, hash + 1), own->frame.line);
    own->is_chosen = true;
}

// It lasts until the next is asked for. NULL if the task failed.
static const struct own_frame *own_frame_at(struct line_counting *counting, struct place *place)
{
    const struct place *key = place;
    struct own_frame *own = map_put(&counting->frames, &key);
    if (!own || own->is_chosen)
        return own;
    if (!place_with_symbol(place, counting->task) || !place_with_source_frames(place, counting->task))
        return NULL;
    choose_frame(own, place, counting->task);
    return own;
}

static bool is_closer(const struct own_frame *outer, const struct own_frame *inner)
{
    // Every stack starts in the system's code, which says nothing about a sample above it.
    if (!outer->has_line || outer->authorship == BY_SYSTEM)
        return false;
    return !inner->has_line || outer->authorship < inner->authorship;
}

static const char *name_of_callee(const struct place *place)
{
    if (place->symbol)
        return place->symbol;
    return place->dso_name ? place->dso_name : "[unknown]";
}

static bool count_frames(struct line_counting *counting, const struct event *event, const struct frame *frames,
                         size_t count, uint64_t samples, uint64_t period)
{
    static const struct tally_kind by_line = {TALLY_LAYOUT(struct own_line_count, samples, period)};
    const struct own_frame *leaf = own_frame_at(counting, frames[0].place);
    if (!leaf)
        return false;
    struct own_frame best = *leaf;
    for (size_t depth = 1; depth < count && !(best.has_line && best.authorship == BY_PROGRAM); depth++) {
        const struct own_frame *own = own_frame_at(counting, frames[depth].place);
        if (!own)
            return false;
        if (!is_closer(own, &best))
            continue;
        best = *own;
        if (!best.callee)
            best.callee = name_of_callee(frames[depth - 1].place);
    }
    struct own_line_count row = {{event, best.hash, hash_text(best.callee, 0)},
                                 samples,
                                 period,
                                 .dso = best.key->dso_name,
                                 .function = best.frame.function,
                                 .source_file = best.frame.file,
                                 .written_by = best.has_line ? authorship_name(best.authorship) : NULL,
                                 .source_line = best.frame.line,
                                 .callee = best.callee};
    return tally_add(&counting->rows.entries, &by_line, &row) && task_continues(counting->task, "finding lines", -1);
}

static bool count_stacks(struct line_counting *counting, struct recording *recording, bool *has_stacks)
{
    if (!stack_places_prepare(recording, NEEDS_SYMBOLS | NEEDS_SOURCE_FRAMES, counting->task))
        return false;
    const struct rows *counts = recording_rows(recording, &stack_counts, counting->task);
    rows_each (const struct stack_count, count, counts) {
        const struct stack *stack = count->key.stack;
        has_stacks[count->key.event->index] = true;
        if (!count_frames(counting, count->key.event, stack->frames, stack->depth, count->samples, count->period))
            return false;
    }
    return true;
}

static bool all_have_stacks(const struct recording *recording, const bool *has_stacks)
{
    vector_each (event, &recording->file->events)
        if (!has_stacks[(*event)->index] && !event_is_software(*event, PERF_COUNT_SW_DUMMY))
            return false;
    return true;
}

// For the events that have no stacks.
static bool count_places(struct line_counting *counting, struct recording *recording, const bool *has_stacks)
{
    if (all_have_stacks(recording, has_stacks))
        return true;
    const struct rows *counts = recording_rows(recording, &place_counts, counting->task);
    if (!counts || !sample_counts_prepare(recording, counts, NEEDS_SYMBOLS | NEEDS_SOURCE_FRAMES, counting->task))
        return false;
    rows_each (const struct sample_count, count, counts) {
        const struct frame leaf = {UNKNOWN, count->place};
        if (!has_stacks[count->key.event->index] &&
            !count_frames(counting, count->key.event, &leaf, 1, count->sums.samples, count->sums.period))
            return false;
    }
    return true;
}

static bool build_own_line_counts(struct recording *recording, struct rows *rows, struct task *task)
{
    struct line_counting counting CLEANUP(line_counting_free) = {task};
    // A trace adds its events when the timeline is read.
    if (!recording_timeline(recording, task))
        return false;
    bool *has_stacks AUTO_FREE = memory_zeroed(recording->file->events.count, sizeof *has_stacks);
    return has_stacks && count_stacks(&counting, recording, has_stacks) &&
           count_places(&counting, recording, has_stacks) && tally_move_to_rows(&counting.rows, rows);
}

const struct row_source own_line_counts = {sizeof(struct own_line_count), build_own_line_counts};
