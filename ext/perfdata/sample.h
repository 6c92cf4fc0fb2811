// The fields of a sample record.
#pragma once

#include "perfdata/perf_file.h"

enum mode { MODE_UNKNOWN, MODE_KERNEL, MODE_USER, MODE_HYPERVISOR, MODE_GUEST_KERNEL, MODE_GUEST_USER };

struct register_block {
    uint64_t abi, mask;
    struct bytes values;
};

// A number that was not recorded is UNKNOWN. The bytes point into the record.
struct sample {
    const struct event *event;
    int64_t id, ip, pid, tid, time, cpu, period;
    uint64_t moment; // when it happened, on the scale of the recording's timeline
    enum mode mode;
    bool has_exact_ip, is_traced;
    int64_t data_address, physical_address, data_page_size, data_src;
    int64_t weight, instruction_latency, third_weight;
    struct bytes counters, callchain, raw, branches, user_stack;
    struct register_block user_registers, interrupt_registers;
};

// Who wrote a record that is not a sample, and when.
struct record_origin {
    int64_t pid, tid, time, cpu;
    const struct event *event;
    size_t size; // of these fields, at the end of the record
};

enum branch_type_bits { BRANCH_MISPREDICTED = 1, BRANCH_PREDICTED = 2, BRANCH_ABORTED = 8 };

struct branch_entry {
    uint64_t from, to; // 0 for an end that is not known
    unsigned flags, cycles, type;
};

void sample_reset(struct sample *sample, const struct event *event);
struct record_origin record_origin(const struct perf_file *file, const struct record *record);
// The time of a sample or a switch record, without parsing the rest; UINT64_MAX for any other record.
uint64_t record_time(const struct perf_file *file, const struct record *record);
const char *mode_name(enum mode mode);

// The value of a register by perf's number, if the block has it.
bool register_block_get(const struct register_block *block, unsigned number, bool big_endian, uint64_t *value);

// How many counters a sample read, and the id and running total of one of them.
size_t sample_counter_count(const struct sample *sample);
void sample_counter(const struct sample *sample, size_t index, bool big_endian, uint64_t *id, uint64_t *total);

void sample_parse_rare_fields(struct sample *sample, struct cursor *cursor);
// Puts right the fields of a parsed sample of `perf record --off-cpu`. False if it is too short.
bool sample_finish_off_cpu(struct sample *sample, bool big_endian);

ALWAYS_INLINE void sample_parse_chain_and_raw(struct sample *sample, struct cursor *cursor)
{
    const uint64_t fields = sample->event->sample_type;
    if (fields & PERF_SAMPLE_CALLCHAIN)
        sample->callchain = cursor_take(cursor, cursor_u64(cursor), 8);
    if (fields & PERF_SAMPLE_RAW)
        sample->raw = cursor_take(cursor, cursor_u32(cursor), 1);
}

// `sample` must have been reset for the record's event. False if the record is too short.
ALWAYS_INLINE bool sample_parse(struct sample *sample, const struct record *record, bool big_endian)
{
    const uint64_t fields = sample->event->sample_type;
    struct cursor cursor = cursor_over(record->body, big_endian);
    unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    sample->id = (int64_t)record->position;
    sample->mode = mode <= MODE_GUEST_USER ? mode : MODE_UNKNOWN;
    sample->has_exact_ip = record->misc & PERF_RECORD_MISC_EXACT_IP;
    if (fields & PERF_SAMPLE_IDENTIFIER)
        cursor_skip(&cursor, 8);
    if (fields & PERF_SAMPLE_IP)
        sample->ip = (int64_t)cursor_u64(&cursor);
    if (fields & PERF_SAMPLE_TID) {
        sample->pid = (int32_t)cursor_u32(&cursor);
        sample->tid = (int32_t)cursor_u32(&cursor);
    }
    if (fields & PERF_SAMPLE_TIME)
        sample->time = (int64_t)cursor_u64(&cursor);
    if (fields & PERF_SAMPLE_ADDR) {
        uint64_t address = cursor_u64(&cursor);
        // For no address, POWER's driver writes all ones, and the others 0.
        sample->data_address = address && address != UINT64_MAX ? (int64_t)address : UNKNOWN;
    }
    if (fields & PERF_SAMPLE_ID)
        cursor_skip(&cursor, 8);
    if (fields & PERF_SAMPLE_STREAM_ID)
        cursor_skip(&cursor, 8);
    if (fields & PERF_SAMPLE_CPU) {
        sample->cpu = (int32_t)cursor_u32(&cursor);
        cursor_skip(&cursor, 4);
    }
    if (fields & PERF_SAMPLE_PERIOD)
        sample->period = (int64_t)cursor_u64(&cursor);
    const uint64_t common = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                            PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU |
                            PERF_SAMPLE_PERIOD;
    if (!(fields & ~common))
        return !cursor.overrun;
    if (!(fields & ~(common | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW))) {
        sample_parse_chain_and_raw(sample, &cursor);
        return !cursor.overrun;
    }
    struct cursor rest = cursor; // a copy, so that `cursor` can stay in registers
    sample_parse_rare_fields(sample, &rest);
    return !rest.overrun;
}

// Entry 0 is the newest.
ALWAYS_INLINE struct branch_entry sample_branch(struct bytes branches, size_t index, bool big_endian)
{
    const uint8_t *entry = branches.data + index * BRANCH_ENTRY_SIZE;
    uint64_t word = load_u64(entry + 16, big_endian);
    struct branch_entry branch = {load_u64(entry, big_endian), load_u64(entry + 8, big_endian), bits(word, 0, 4),
                                  bits(word, 4, 16), bits(word, 20, 4)};
    if (big_endian) {
        branch.flags = bits(word, 63, 1) | bits(word, 62, 1) << 1 | bits(word, 60, 1) << 3;
        branch.cycles = bits(word, 44, 16);
        branch.type = bits(word, 40, 4);
    }
    return branch;
}
