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

// Puts right the fields of a parsed sample of `perf record --off-cpu`. False if it is too short.
bool sample_finish_off_cpu(struct sample *sample, bool big_endian);

// A sample has three groups of fields that take one word each: its head, those of a memory access, and those of the
// page accessed. Between them lie fields whose size varies, which many events lack.
#define HEAD_FIELDS                                                                                                    \
    (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR |                 \
     PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD)
#define ACCESS_FIELDS (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_TRANSACTION)
#define PAGE_FIELDS (PERF_SAMPLE_PHYS_ADDR | PERF_SAMPLE_CGROUP | PERF_SAMPLE_DATA_PAGE_SIZE)
#define WORD_FIELDS (HEAD_FIELDS | ACCESS_FIELDS | PAGE_FIELDS)

// Fills in the event's sizes and distances.
void event_measure_fields(struct event *event);

// These read bytes that are known to be there.
ALWAYS_INLINE uint64_t next_word(const uint8_t **at, bool big_endian)
{
    *at += 8;
    return load_u64(*at - 8, big_endian);
}

// The kernel writes 0 into a field that the driver did not fill.
ALWAYS_INLINE int64_t unless_zero(uint64_t value)
{
    return value ? (int64_t)value : UNKNOWN;
}

ALWAYS_INLINE void sample_parse_head(struct sample *sample, uint64_t fields, const uint8_t *at, bool big_endian)
{
    if (fields & PERF_SAMPLE_IDENTIFIER)
        at += 8;
    if (fields & PERF_SAMPLE_IP)
        sample->ip = (int64_t)next_word(&at, big_endian);
    if (fields & PERF_SAMPLE_TID) {
        sample->pid = (int32_t)load_u32(at, big_endian);
        sample->tid = (int32_t)load_u32(at + 4, big_endian);
        at += 8;
    }
    if (fields & PERF_SAMPLE_TIME)
        sample->time = (int64_t)next_word(&at, big_endian);
    if (fields & PERF_SAMPLE_ADDR) {
        uint64_t address = next_word(&at, big_endian);
        // For no address, POWER's driver writes all ones, and the others 0.
        sample->data_address = address && address != UINT64_MAX ? (int64_t)address : UNKNOWN;
    }
    if (fields & PERF_SAMPLE_ID)
        at += 8;
    if (fields & PERF_SAMPLE_STREAM_ID)
        at += 8;
    if (fields & PERF_SAMPLE_CPU) {
        sample->cpu = (int32_t)load_u32(at, big_endian);
        at += 8;
    }
    if (fields & PERF_SAMPLE_PERIOD)
        sample->period = (int64_t)next_word(&at, big_endian);
}

ALWAYS_INLINE void sample_parse_access(struct sample *sample, uint64_t fields, const uint8_t *at, bool big_endian)
{
    if (fields & PERF_SAMPLE_WEIGHT_STRUCT) {
        uint64_t weights = next_word(&at, big_endian);
        sample->weight = unless_zero(bits(weights, 0, 32));
        sample->instruction_latency = unless_zero(bits(weights, 32, 16));
        sample->third_weight = unless_zero(bits(weights, 48, 16));
    } else if (fields & PERF_SAMPLE_WEIGHT) {
        sample->weight = unless_zero(next_word(&at, big_endian));
    }
    if (fields & PERF_SAMPLE_DATA_SRC)
        sample->data_src = (int64_t)next_word(&at, big_endian);
}

ALWAYS_INLINE void sample_parse_page(struct sample *sample, uint64_t fields, const uint8_t *at, bool big_endian)
{
    if (fields & PERF_SAMPLE_PHYS_ADDR)
        sample->physical_address = unless_zero(next_word(&at, big_endian));
    if (fields & PERF_SAMPLE_CGROUP)
        at += 8;
    if (fields & PERF_SAMPLE_DATA_PAGE_SIZE)
        sample->data_page_size = unless_zero(next_word(&at, big_endian));
}

ALWAYS_INLINE void sample_parse_chain_and_raw(struct sample *sample, uint64_t fields, struct cursor *cursor)
{
    if (fields & PERF_SAMPLE_CALLCHAIN)
        sample->callchain = cursor_take(cursor, cursor_u64(cursor), 8);
    if (fields & PERF_SAMPLE_RAW)
        sample->raw = cursor_take(cursor, cursor_u32(cursor), 1);
}

// Parses any sample. `sample` must have been reset for the record's event. False if the record is too short.
bool sample_parse_slowly(struct sample *sample, struct bytes body, bool big_endian);

// The same, with the commonest kinds of sample taken inline.
ALWAYS_INLINE bool sample_parse(struct sample *sample, const struct record *record, bool big_endian)
{
    const struct event *event = sample->event;
    const uint64_t fields = event->sample_type;
    const struct bytes body = record->body;
    unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    sample->id = (int64_t)record->position;
    sample->mode = mode <= MODE_GUEST_USER ? mode : MODE_UNKNOWN;
    sample->has_exact_ip = record->misc & PERF_RECORD_MISC_EXACT_IP;
    if (__builtin_expect(big_endian != HOST_IS_BIG_ENDIAN || body.size < event->least_sample_size, false))
        return sample_parse_slowly(sample, body, big_endian);
    sample_parse_head(sample, fields, body.data, HOST_IS_BIG_ENDIAN);
    if (!(fields & ~HEAD_FIELDS))
        return true;
    const uint8_t *rest = body.data + event->head_size;
    if (!(fields & ~WORD_FIELDS)) {
        sample_parse_access(sample, fields, rest, HOST_IS_BIG_ENDIAN);
        sample_parse_page(sample, fields, rest + event->access_size, HOST_IS_BIG_ENDIAN);
        return true;
    }
    if (fields & ~(HEAD_FIELDS | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW))
        return sample_parse_slowly(sample, body, big_endian);
    struct cursor cursor = {rest, body.data + body.size, HOST_IS_BIG_ENDIAN};
    sample_parse_chain_and_raw(sample, fields, &cursor);
    return !cursor.overrun;
}

// Whether a glance shows that a sample's data_src has none of some bits.
ALWAYS_INLINE bool sample_lacks_source(const struct event *event, const struct record *record, uint64_t source_bits,
                                       bool big_endian)
{
    return event->source_distance && record->body.size >= event->least_sample_size &&
           !(load_u64(record->body.data + event->source_distance, big_endian) & source_bits);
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
