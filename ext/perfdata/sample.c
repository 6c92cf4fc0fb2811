#include "perfdata/sample.h"

void sample_reset(struct sample *sample, const struct event *event)
{
    *sample = (struct sample){.event = event,
                              .ip = UNKNOWN,
                              .pid = UNKNOWN,
                              .tid = UNKNOWN,
                              .time = UNKNOWN,
                              .cpu = UNKNOWN,
                              .period = event->period == UNKNOWN ? 1 : event->period,
                              .data_address = UNKNOWN,
                              .physical_address = UNKNOWN,
                              .data_page_size = UNKNOWN,
                              .data_src = UNKNOWN,
                              .weight = UNKNOWN,
                              .instruction_latency = UNKNOWN,
                              .third_weight = UNKNOWN};
}

const char *mode_name(enum mode mode)
{
    static const char *const names[] = {NULL, "kernel", "user", "hypervisor", "guest-kernel", "guest-user"};
    return names[mode];
}

static size_t words(uint64_t fields, uint64_t mask)
{
    return __builtin_popcountll(fields & mask);
}

static size_t time_words(uint64_t format)
{
    return words(format, PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING);
}

static size_t counter_size(uint64_t format)
{
    size_t own_times = format & PERF_FORMAT_GROUP ? 0 : time_words(format);
    return 8 * (1 + own_times + words(format, PERF_FORMAT_ID | PERF_FORMAT_LOST));
}

static struct bytes take_counters(struct cursor *cursor, uint64_t format)
{
    if (!(format & PERF_FORMAT_GROUP))
        return cursor_take(cursor, 1, counter_size(format));
    uint64_t count = cursor_u64(cursor);
    cursor_take(cursor, time_words(format), 8);
    return cursor_take(cursor, count, counter_size(format));
}

size_t sample_counter_count(const struct sample *sample)
{
    uint64_t format = sample->event->read_format;
    return format & PERF_FORMAT_ID ? sample->counters.size / counter_size(format) : 0;
}

void sample_counter(const struct sample *sample, size_t index, bool big_endian, uint64_t *id, uint64_t *total)
{
    uint64_t format = sample->event->read_format;
    const uint8_t *counter = sample->counters.data + index * counter_size(format);
    *total = load_u64(counter, big_endian);
    *id = load_u64(counter + counter_size(format) - 8 * (1 + words(format, PERF_FORMAT_LOST)), big_endian);
}

static struct bytes take_branches(struct cursor *cursor, uint64_t branch_sample_type)
{
    uint64_t count = cursor_u64(cursor);
    if (branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX)
        cursor_skip(cursor, 8);
    struct bytes branches = cursor_take(cursor, count, BRANCH_ENTRY_SIZE);
    if (branch_sample_type & BRANCH_SAMPLE_COUNTERS)
        cursor_take(cursor, count, 8);
    return branches;
}

static struct register_block take_registers(struct cursor *cursor, uint64_t mask)
{
    struct register_block block = {.abi = cursor_u64(cursor)};
    if (!block.abi)
        return block;
    block.mask = mask;
    block.values = cursor_take(cursor, words(mask, UINT64_MAX), 8);
    if (block.abi & REGISTERS_ABI_SIMD) {
        uint64_t vectors = (uint16_t)cursor_u64(cursor), vector_words = (uint16_t)cursor_u64(cursor);
        uint64_t predicates = (uint16_t)cursor_u64(cursor), predicate_words = (uint16_t)cursor_u64(cursor);
        cursor_take(cursor, vectors * vector_words + predicates * predicate_words, 8);
    }
    return block;
}

bool register_block_get(const struct register_block *block, unsigned number, bool big_endian, uint64_t *value)
{
    if (number >= 64 || !bits(block->mask, number, 1))
        return false;
    *value = load_u64(block->values.data + 8 * words(block->mask, low_bits(number)), big_endian);
    return true;
}

static struct bytes take_user_stack(struct cursor *cursor)
{
    struct bytes stack = cursor_take(cursor, cursor_u64(cursor), 1);
    uint64_t used = stack.size ? cursor_u64(cursor) : 0;
    return (struct bytes){stack.data, used < stack.size ? used : stack.size};
}

void event_measure_fields(struct event *event)
{
    uint64_t fields = event->sample_type;
    // The two kinds of weight are one field.
    if (fields & PERF_SAMPLE_WEIGHT_STRUCT)
        fields &= ~(uint64_t)PERF_SAMPLE_WEIGHT;
    event->head_size = 8 * words(fields, HEAD_FIELDS);
    event->access_size = 8 * words(fields, ACCESS_FIELDS);
    event->least_sample_size = 8 * words(fields, WORD_FIELDS);
    if ((fields & PERF_SAMPLE_DATA_SRC) && !(fields & ~WORD_FIELDS))
        event->source_distance = 8 * words(fields, HEAD_FIELDS | PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT);
}

bool sample_parse_slowly(struct sample *sample, struct bytes body, bool big_endian)
{
    const struct event *event = sample->event;
    const uint64_t fields = event->sample_type;
    struct cursor cursor = cursor_over(body, big_endian);
    struct bytes head = cursor_take(&cursor, event->head_size, 1);
    if (fields & PERF_SAMPLE_READ)
        sample->counters = take_counters(&cursor, event->read_format);
    sample_parse_chain_and_raw(sample, fields, &cursor);
    if (fields & PERF_SAMPLE_BRANCH_STACK)
        sample->branches = take_branches(&cursor, event->branch_sample_type);
    if (fields & PERF_SAMPLE_REGS_USER)
        sample->user_registers = take_registers(&cursor, event->user_registers);
    if (fields & PERF_SAMPLE_STACK_USER)
        sample->user_stack = take_user_stack(&cursor);
    struct bytes access = cursor_take(&cursor, event->access_size, 1);
    if (fields & PERF_SAMPLE_REGS_INTR)
        sample->interrupt_registers = take_registers(&cursor, event->interrupt_registers);
    struct bytes page = cursor_take(&cursor, event->least_sample_size - event->head_size - event->access_size, 1);
    if (cursor.overrun)
        return false;
    sample_parse_head(sample, fields, head.data, big_endian);
    sample_parse_access(sample, fields, access.data, big_endian);
    sample_parse_page(sample, fields, page.data, big_endian);
    return true;
}

// From perf 6.16 on, a BPF program writes the sample, and the true fields are in its raw data.
static bool read_off_cpu_data(struct sample *sample, bool big_endian)
{
    struct cursor data = cursor_over(sample->raw, big_endian);
    sample->pid = (int32_t)cursor_u32(&data);
    sample->tid = (int32_t)cursor_u32(&data);
    sample->period = (int64_t)cursor_u64(&data);
    sample->callchain = cursor_take(&data, cursor_u64(&data), 8);
    struct cursor chain = cursor_over(sample->callchain, big_endian);
    cursor_skip(&chain, 8); // the marker of user addresses
    sample->ip = (int64_t)cursor_u64(&chain);
    return !data.overrun;
}

bool sample_finish_off_cpu(struct sample *sample, bool big_endian)
{
    // The totals that perf writes when it stops have a made-up CPU, and made-up times from here on.
    const uint64_t first_dummy_time = UINT64_MAX << 32;
    if ((sample->event->sample_type & PERF_SAMPLE_RAW) && !read_off_cpu_data(sample, big_endian))
        return false;
    if ((uint64_t)sample->time >= first_dummy_time)
        sample->time = sample->cpu = UNKNOWN;
    sample->ip = unless_zero(sample->ip);
    sample->mode = MODE_USER;
    return true;
}

struct record_origin record_origin(const struct perf_file *file, const struct record *record)
{
    struct record_origin origin = {UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, event_of_record(file, record), 0};
    if (!origin.event || !origin.event->has_sample_id || record->type >= RECORD_ATTR)
        return origin;
    uint64_t fields = origin.event->sample_type;
    size_t size = 8 * words(fields, PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
                                        PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER);
    if (size > record->body.size)
        return origin;
    origin.size = size;
    struct cursor cursor = perf_file_cursor(file, (struct bytes){record->body.data + record->body.size - size, size});
    if (fields & PERF_SAMPLE_TID) {
        origin.pid = (int32_t)cursor_u32(&cursor);
        origin.tid = (int32_t)cursor_u32(&cursor);
    }
    if (fields & PERF_SAMPLE_TIME)
        origin.time = (int64_t)cursor_u64(&cursor);
    cursor_take(&cursor, words(fields, PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID), 8);
    if (fields & PERF_SAMPLE_CPU)
        origin.cpu = (int32_t)cursor_u32(&cursor);
    return origin;
}

uint64_t record_time(const struct perf_file *file, const struct record *record)
{
    if (record_is_switch(record))
        return record_origin(file, record).time;
    if (record->type != PERF_RECORD_SAMPLE)
        return UINT64_MAX;
    size_t distance = file->source.time_distance;
    if (!distance) {
        const struct event *event = event_of_record(file, record);
        distance = event ? event_time_distance(event) : 0;
    }
    return distance ? sample_time_at(record, distance, file->source.big_endian) : UINT64_MAX;
}
