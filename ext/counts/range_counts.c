#include "counts/range_counts.h"

#include "counts/step_counts.h"
#include "streams/branch_stream.h"

enum { LONGEST_RANGE = 1 << 20 };

struct stack_range {
    struct stack_range_key {
        struct location start;
        uint32_t length, event;
    } key;
    int64_t executions, cycles;
};
ASSERT_KEY(struct stack_range_key, start, length, event);

// A stack that was filtered, by the kind of branch or to follow calls, has other branches between its entries.
static bool has_every_branch(const struct event *event)
{
    if (event_has_injected_branches(event))
        return true;
    return (event->branch_sample_type & PERF_SAMPLE_BRANCH_ANY) &&
           !(event->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK);
}

static void count_stack_ranges(struct sample_stream *stream, struct map *entries, struct arena *arena)
{
    (void)arena;
    bool big_endian = stream->recording->file->source.big_endian;
    for (const struct sample *sample = &stream->sample; sample_stream_next(stream);) {
        const struct space *space = sample_space(stream);
        for (size_t older = has_every_branch(sample->event) ? sample->branches.size / BRANCH_ENTRY_SIZE : 0;
             older-- > 1;) {
            uint64_t start = sample_branch(sample->branches, older, big_endian).to;
            struct branch_entry end = sample_branch(sample->branches, older - 1, big_endian);
            if (!start || !end.from || end.from - start >= LONGEST_RANGE)
                continue;
            struct stack_range_key key = {resolve_any_code(&stream->resolver, space, sample->moment, start),
                                          end.from - start, sample->event->index};
            struct location last = resolve_any_code(&stream->resolver, space, sample->moment, end.from);
            struct stack_range *range = last.dso == key.start.dso && last.offset - key.start.offset == key.length
                                            ? tally_put(struct stack_range, entries, &key)
                                            : NULL;
            if (range) {
                range->executions++;
                range->cycles += end.cycles;
            }
        }
    }
}

static bool falls_through(struct binary *binary, uint64_t address)
{
    struct code code = binary_code(binary, address);
    struct lifted lifted;
    const struct instruction_set *set = binary->arch->instructions;
    return !set->lift || !set->lift(&code, &lifted) || lifted.flow != FLOW_ENDS;
}

// Counts the instructions. False if the code shows that it cannot have run straight through.
static bool measure(struct range_count *range)
{
    const struct place *start = range->key.start, *end = range->key.end;
    struct binary *binary = start->address == UNKNOWN ? NULL : dso_binary(start->dso);
    if (!binary || !binary->arch->instructions || !binary_bytes(binary, start->address).size)
        return true;
    struct instruction instruction;
    uint64_t at = start->address, last = end->address;
    int64_t count = 0;
    for (; at <= last; at += instruction.size, count++) {
        if (!binary_decode(binary, at, &instruction))
            return true;
        if (at == last)
            break;
        // What a kernel patches at run time is not in its file.
        if (!binary->is_kernel && instruction.branch_kind && !falls_through(binary, at))
            return false;
    }
    if (at == last) {
        range->next_address = (int64_t)(at + instruction.size);
        range->instructions = count + 1;
    }
    return at == last;
}

static bool find_ends(struct range_count *range, struct location start, uint64_t length, struct task *task)
{
    struct location end = {start.dso, start.offset + length};
    return (range->key.start = place_as_seen(start, task)) && (range->key.end = place_as_seen(end, task)) &&
           place_with_address(range->key.start, task) && place_with_address(range->key.end, task);
}

static const struct tally_kind by_range = {TALLY_LAYOUT(struct range_count, executions, cycles)};

static bool add_stack_ranges(struct recording *recording, struct map *ranges, struct task *task)
{
    static const struct tally_kind by_start = {TALLY_LAYOUT(struct stack_range, executions, cycles),
                                               .count = count_stack_ranges};
    LOCAL_TALLY(tally);
    if (recording_has_field(recording, PERF_SAMPLE_BRANCH_STACK) && !tally_count(&tally, &by_start, recording, task))
        return false;
    rows_each (const struct stack_range, counted, &tally.entries) {
        struct range_count range = {{.event = recording->file->events.items[counted->key.event]},
                                    counted->executions,
                                    0,
                                    counted->cycles,
                                    UNKNOWN,
                                    UNKNOWN};
        if (counted->key.start.dso == recording->dsos.nowhere)
            continue;
        if (!task_continues(task, "checking ranges", -1) ||
            !find_ends(&range, counted->key.start, counted->key.length, task))
            return false;
        if (measure(&range))
            tally_add(ranges, &by_range, &range);
    }
    return true;
}

static bool build_range_counts(struct recording *recording, struct rows *rows, struct task *task)
{
    LOCAL_TALLY(ranges);
    const struct rows *steps = recording_rows(recording, &step_counts, task);
    if (!steps || !add_stack_ranges(recording, &ranges.entries, task))
        return false;
    rows_each (const struct step_count, counted, steps) {
        const struct trace_step *step = &counted->step;
        struct range_count range = {{.event = recording->timeline->trace->event},
                                    counted->executions,
                                    step_ends_in_branch(step) ? 0 : counted->executions,
                                    counted->cycles,
                                    .instructions = step->count};
        if (!step->count)
            continue;
        if (!find_ends(&range, counted->start, step->last - step->start, task))
            return false;
        range.next_address = (int64_t)(range.key.start->address + (step->next - step->start));
        tally_add(&ranges.entries, &by_range, &range);
    }
    rows_each (struct range_count, range, &ranges.entries)
        range->cycles = range->cycles ? range->cycles : UNKNOWN;
    return tally_move_to_rows(&ranges, rows);
}

const struct row_source range_counts = {sizeof(struct range_count), build_range_counts};
