#include "trace/spe.h"

#include "trace/decoder.h"
#include "trace/payload.h"
#include "trace/spe_source.h"

#include <inttypes.h>

enum { LONGEST_RECORD = 2048, HEADER_PADDING = 0x00, HEADER_END = 0x01, HEADER_TIMESTAMP = 0x71, HEADER_PC = 0xb0 };
enum { CLASS_OTHER, CLASS_MEMORY, CLASS_BRANCH };
enum { ADDRESS_PC, ADDRESS_TARGET, ADDRESS_DATA, ADDRESS_PHYSICAL, ADDRESS_PREVIOUS_TARGET, ADDRESS_COUNT };
enum { LATENCY_TOTAL, LATENCY_ISSUE, LATENCY_TRANSLATION, LATENCY_COUNT };

// A packet that the record lacks is UNKNOWN.
struct spe_record {
    int64_t addresses[ADDRESS_COUNT], latencies[LATENCY_COUNT];
    int64_t context, source, class;
    uint64_t operation, events, ticks;
};

struct spe_reader {
    const struct trace *trace;
    struct trace_gaps *gaps;
    const uint64_t *sources; // see spe_sources_of_processor
    int64_t next_id;
    bool may_be_inside_record; // as at the start of a snapshot
    uint8_t branch[BRANCH_ENTRY_SIZE];
    struct payload payload;
};

enum parse_result { RECORD_WHOLE, RECORD_DAMAGED, RECORD_CUT_OFF };

ALWAYS_INLINE uint64_t take_payload(struct cursor *cursor, unsigned header)
{
    unsigned size = 1U << bits(header, 4, 2);
    if (cursor_left(cursor) < 8)
        return cursor_unsigned(cursor, size);
    cursor->at += size;
    return load_u64(cursor->at - size, false) & low_bits(8 * size);
}

// False if the header is none of the architecture's.
ALWAYS_INLINE bool store_packet(struct spe_record *record, unsigned header, unsigned index, uint64_t payload)
{
    if ((header & 0xf8) == 0xb0) {
        if (index < ADDRESS_COUNT)
            record->addresses[index] = (int64_t)payload;
    } else if ((header & 0xf8) == 0x98) {
        if (index < LATENCY_COUNT)
            record->latencies[index] = (int64_t)payload;
    } else if ((header & 0xcf) == 0x42) {
        record->events = payload;
    } else if ((header & 0xcf) == 0x43) {
        record->source = (int64_t)payload;
    } else if ((header & 0xfc) == 0x48) {
        record->class = header & 3;
        record->operation = payload;
    } else if ((header & 0xfc) == 0x64) {
        record->context = (int64_t)payload;
    } else {
        return false;
    }
    return true;
}

ALWAYS_INLINE enum parse_result parse_record(struct cursor *cursor, struct spe_record *record)
{
    *record = (struct spe_record){.addresses = {UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN},
                                  .latencies = {UNKNOWN, UNKNOWN, UNKNOWN},
                                  .context = UNKNOWN,
                                  .source = UNKNOWN,
                                  .class = UNKNOWN};
    while (cursor->at != cursor->end) {
        if (!*cursor->at && cursor_left(cursor) > 8) {
            uint64_t word = load_u64(cursor->at, false);
            cursor->at += word ? __builtin_ctzll(word) / 8 : 8;
            continue;
        }
        unsigned header = *cursor->at++, upper_index = 0;
        if ((header & 0xfc) == 0x20) {
            upper_index = (header & 3) << 3;
            header = cursor_unsigned(cursor, 1);
        }
        if (header == HEADER_PADDING)
            continue;
        if (header == HEADER_END)
            return RECORD_WHOLE;
        const uint8_t *after_header = cursor->at;
        uint64_t payload = take_payload(cursor, header);
        if (header == HEADER_TIMESTAMP) {
            record->ticks = payload;
            return cursor->overrun ? RECORD_CUT_OFF : RECORD_WHOLE;
        }
        if (!store_packet(record, header, upper_index | (header & 7), payload)) {
            cursor->at = after_header;
            return RECORD_DAMAGED;
        }
    }
    return RECORD_CUT_OFF;
}

// Addresses have 56 bits; above them are the exception level, or a pointer's tag.
static int64_t virtual_address(int64_t packet)
{
    return packet == UNKNOWN ? UNKNOWN : sign_extend(packet, 56);
}

static enum mode mode_of(int64_t pc)
{
    unsigned level = bits(pc, 61, 2);
    if (pc == UNKNOWN)
        return MODE_UNKNOWN;
    return !level ? MODE_USER : virtual_address(pc) < 0 ? MODE_KERNEL : MODE_HYPERVISOR;
}

static struct bytes branch_stack_of(struct spe_reader *reader, const struct spe_record *record)
{
    if (record->class != CLASS_BRANCH || (record->events & SPE_NOT_TAKEN) || record->addresses[ADDRESS_PC] == UNKNOWN ||
        record->addresses[ADDRESS_TARGET] == UNKNOWN)
        return (struct bytes){0};
    bool big_endian = reader->trace->file->source.big_endian, is_conditional = record->operation & 1;
    unsigned flag = record->events & SPE_MISPREDICTED ? 0 : 1;
    uint64_t type = is_conditional ? PERF_BR_COND : PERF_BR_UNKNOWN;
    store_unsigned(reader->branch, 8, big_endian, virtual_address(record->addresses[ADDRESS_PC]));
    store_unsigned(reader->branch + 8, 8, big_endian, virtual_address(record->addresses[ADDRESS_TARGET]));
    store_unsigned(reader->branch + 16, 8, big_endian,
                   big_endian ? 1ULL << (63 - flag) | type << 40 : 1ULL << flag | type << 20);
    return (struct bytes){reader->branch, sizeof reader->branch};
}

static void fill_sample(struct spe_reader *reader, const struct spe_record *record, struct sample *sample)
{
    const struct trace *trace = reader->trace;
    const struct trace_chunk *chunk = reader->payload.chunk;
    if (!sample->is_traced) {
        sample_reset(sample, trace->event);
        sample->has_exact_ip = sample->is_traced = true;
    }
    sample->cpu = chunk->cpu;
    sample->data_address = sample->physical_address = sample->data_src = UNKNOWN;
    sample->id = reader->next_id++;
    sample->ip = virtual_address(record->addresses[ADDRESS_PC]);
    sample->mode = mode_of(record->addresses[ADDRESS_PC]);
    sample->time = trace_time_of_ticks(trace, record->ticks);
    // No user thread has the id 0: such a kernel does not write ids.
    if (chunk->is_per_thread)
        sample->tid = chunk->tid;
    else if (record->context != UNKNOWN && (record->context || sample->mode != MODE_USER))
        sample->tid = record->context;
    else
        sample->tid = trace->schedules.count && sample->time != UNKNOWN
                          ? trace_thread_at(trace, chunk->cpu, sample->time)
                          : chunk->tid;
    sample->weight = record->latencies[LATENCY_TOTAL];
    sample->instruction_latency = record->latencies[LATENCY_ISSUE];
    sample->branches = branch_stack_of(reader, record);
    if (record->class != CLASS_MEMORY)
        return;
    sample->data_address = virtual_address(record->addresses[ADDRESS_DATA]);
    if (record->addresses[ADDRESS_PHYSICAL] != UNKNOWN)
        sample->physical_address = (int64_t)bits(record->addresses[ADDRESS_PHYSICAL], 0, 56);
    sample->data_src = spe_data_source(reader->sources, record->operation, record->source, record->events);
}

static bool read_description(struct trace *trace, struct cursor *words)
{
    return trace_units_read_spe(&trace->units, words, trace->file->cpu_id);
}

static struct fragment_flags read_flags(uint64_t aux_flags)
{
    return (struct fragment_flags){.precedes_loss = aux_flags & PERF_AUX_FLAG_TRUNCATED};
}

static void *create_reader(const struct trace *trace, const struct trace_host *host, struct trace_gaps *gaps)
{
    (void)host;
    struct spe_reader *reader = memory_zeroed(1, sizeof *reader);
    if (reader) {
        reader->trace = trace;
        reader->gaps = gaps;
    }
    return reader;
}

static bool start_chunk(void *state, const struct trace_chunk *chunk, const struct trace_filter *filter)
{
    struct spe_reader *reader = state;
    const struct trace *trace = reader->trace;
    payload_open(&reader->payload, trace, chunk);
    reader->sources = spe_sources_of_processor(trace_unit_of_cpu(&trace->units, chunk->cpu)->midr);
    reader->next_id = chunk->first_id;
    reader->may_be_inside_record = chunk->follows_loss;
    return trace_chunk_has_ids(trace, chunk, filter) && (filter->cpu == UNKNOWN || filter->cpu == chunk->cpu) &&
           (filter->tid == UNKNOWN || !chunk->is_per_thread || filter->tid == chunk->tid);
}

static bool read_sample(void *state, struct sample *sample, struct task *task)
{
    struct spe_reader *reader = state;
    struct payload *payload = &reader->payload;
    // After damage, the rest of that record is passed over.
    for (bool is_damaged = false;;) {
        struct bytes bytes = payload_peek(payload, LONGEST_RECORD, task);
        if (!bytes.size)
            return false;
        size_t padding = 0;
        while (padding < bytes.size && !bytes.data[padding])
            padding++;
        payload->offset += padding;
        if (padding && bytes.size - padding < LONGEST_RECORD)
            continue;
        bytes = (struct bytes){bytes.data + padding, bytes.size < LONGEST_RECORD ? bytes.size : LONGEST_RECORD};
        is_damaged |= reader->may_be_inside_record && bytes.data[0] != HEADER_PC;
        reader->may_be_inside_record = false;
        struct cursor cursor = cursor_over(bytes, false);
        struct spe_record record;
        enum parse_result result = parse_record(&cursor, &record);
        bytes.size = cursor.at - bytes.data;
        payload->offset += bytes.size;
        if (result == RECORD_WHOLE && !is_damaged &&
            (record.addresses[ADDRESS_PC] != UNKNOWN || record.class != UNKNOWN)) {
            fill_sample(reader, &record, sample);
            sample->raw = bytes;
            return true;
        }
        if (result != RECORD_WHOLE && !is_damaged)
            trace_gaps_add(reader->gaps, GAP_DAMAGE, NULL);
        is_damaged = result != RECORD_WHOLE;
    }
}

const struct trace_decoder spe_decoder = {
    .kind = AUXTRACE_ARM_SPE,
    .name = "Arm SPE",
    .contents = TRACE_OF_SAMPLES,
    .collision_problem = "dropped samples",
    .collision_advice = "the count is of stretches in which the processor skipped samples, because it was still "
                        "following an earlier one; record with a longer period (-c)",
    .read_description = read_description,
    .read_flags = read_flags,
    .create_reader = create_reader,
    .free_reader = free,
    .start_chunk = start_chunk,
    .read_sample = read_sample,
};

static void describe_number(struct text *json, const char *name, int64_t value)
{
    if (value != UNKNOWN)
        text_format(json, ",\"%s\":%" PRId64, name, value);
}

void spe_describe(struct bytes bytes, struct text *json)
{
    static const char *const event_names[] = {
        "exception",     "retired",    "l1d_access",           "l1d_refill",        "tlb_access",
        "tlb_walk",      "not_taken",  "mispredicted",         "llc_access",        "llc_miss",
        "remote_access", "misaligned", [16] = "transactional", "partial_predicate", "empty_predicate",
        "l2d_access",    "l2d_miss",   "cache_data_modified",  "recently_fetched",  "data_snooped"};
    struct cursor cursor = cursor_over(bytes, false);
    struct spe_record record;
    parse_record(&cursor, &record);
    const char *operation = record.class == CLASS_BRANCH   ? "branch"
                            : record.class != CLASS_MEMORY ? "other"
                            : record.operation & 1         ? "store"
                                                           : "load";
    text_format(json, "{\"operation\":\"%s\",\"events\":[", operation);
    const char *separator = "";
    for (unsigned bit = 0; bit < 64; bit++) {
        if (!bits(record.events, bit, 1))
            continue;
        if (bit < LENGTH(event_names) && event_names[bit])
            text_format(json, "%s\"%s\"", separator, event_names[bit]);
        else
            text_format(json, "%s\"bit%u\"", separator, bit);
        separator = ",";
    }
    text_add(json, "]");
    describe_number(json, "issue_latency", record.latencies[LATENCY_ISSUE]);
    describe_number(json, "translation_latency", record.latencies[LATENCY_TRANSLATION]);
    describe_number(json, "source", record.source);
    describe_number(json, "target", virtual_address(record.addresses[ADDRESS_TARGET]));
    describe_number(json, "previous_target", virtual_address(record.addresses[ADDRESS_PREVIOUS_TARGET]));
    text_add(json, "}");
}
