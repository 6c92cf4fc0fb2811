#include "sql/script/writer.h"

#include "perfdata/tracepoints.h"

enum { TIME_WIDTH = 12, TIME_DECIMALS = 6, PERIOD_WIDTH = 10, LONGEST_NUMBER = 24 };

// What stands before a sample's time, and what follows its period.
struct head_text {
    struct bytes thread, event;
};

// Writes backwards from `end`, and gives the start. The last `decimals` digits follow a point.
static inline char *put_number(char *end, uint64_t number, int decimals, int width)
{
    char *at = end;
    for (int digit = 0; digit < decimals; digit++, number /= 10)
        *--at = (char)('0' + number % 10);
    if (decimals)
        *--at = '.';
    do
        *--at = (char)('0' + number % 10);
    while (number /= 10);
    while (end - at < width)
        *--at = ' ';
    return at;
}

// Either may be UNKNOWN.
static void add_time_and_period(struct text *out, int64_t time, int64_t period)
{
    char buffer[2 * LONGEST_NUMBER + 4], *end = buffer + sizeof buffer, *at = end;
    if (period != UNKNOWN) {
        *--at = ' ';
        at = put_number(at, period, 0, PERIOD_WIDTH);
    }
    if (time != UNKNOWN) {
        *--at = ' ';
        *--at = ':';
        at = put_number(at, (uint64_t)time / 1000, TIME_DECIMALS, TIME_WIDTH);
    }
    text_append(out, at, end - at);
}

static bool has_stacks(const struct event *event)
{
    return event->is_off_cpu || (event->sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER));
}

static const struct head_text *write_head(struct script_writer *writer, const struct head_key *key,
                                          const char *event_name, bool starts_paragraph)
{
    LOCAL_TEXT(nameless);
    LOCAL_TEXT(thread);
    LOCAL_TEXT(event);
    int64_t tid = key->tid == UNKNOWN ? -1 : key->tid;
    text_format(&nameless, ":%" PRId64, tid);
    text_format(&thread, "%*s %7" PRId64 " ", starts_paragraph ? 0 : 16, key->comm ? key->comm : text_string(&nameless),
                tid);
    if (key->cpu != UNKNOWN)
        text_format(&thread, "[%03" PRId64 "] ", key->cpu);
    text_format(&event, "%*s: ", writer->event_width, event_name);
    struct head_text text = {keep_text(&writer->arena, thread.items, thread.count),
                             keep_text(&writer->arena, event.items, event.count)};
    return arena_copy(&writer->arena, &text, sizeof text);
}

static void add_detail(struct text *out, const char *format, uint64_t is_recorded, int64_t value)
{
    if (is_recorded)
        text_format(out, format, value == UNKNOWN ? 0 : value);
}

static void add_memory_details(const struct event *event, const struct entry_details *details, struct text *out)
{
    add_detail(out, "%16" PRIx64, event->sample_type & PERF_SAMPLE_ADDR, details->data_address);
    add_detail(out, "%16" PRIx64, event->sample_type & PERF_SAMPLE_DATA_SRC, details->data_src);
    add_detail(out, "%16" PRIu64, event->sample_type & PERF_SAMPLE_WEIGHT_TYPE, details->weight);
    add_detail(out, "%16" PRIu64, event->sample_type & PERF_SAMPLE_WEIGHT_STRUCT, details->instruction_latency);
    add_detail(out, "%16" PRIu64, event->sample_type & PERF_SAMPLE_WEIGHT_STRUCT, details->third_weight);
}

// Sites and their texts lie all over memory, so those that will soon be needed are asked for early.
ALWAYS_INLINE void prefetch_sites(const struct entry_part *part)
{
    enum { AHEAD = 8, CACHE_LINE = 64 };
    if (part->next + 2 * AHEAD >= part->entries.count)
        return;
    const struct script_entry *entry = &part->entries.items[part->next];
    __builtin_prefetch(&part->sites.items[entry[2 * AHEAD].site].text);
    const uint8_t *text = part->sites.items[entry[AHEAD].site].text.data;
    if (text) {
        __builtin_prefetch(text);
        __builtin_prefetch(text + CACHE_LINE);
    }
}

void script_add_sample(struct script_writer *writer, struct entry_part *part, struct text *out)
{
    prefetch_sites(part);
    const struct script_entry *entry = &part->entries.items[part->next++];
    struct entry_head *head = &part->heads.items[entry->head];
    const struct event *event = head->key.event;
    bool is_tracepoint = event->type == PERF_TYPE_TRACEPOINT;
    if (!head->text)
        head->text = write_head(writer, &head->key, event->name, has_stacks(event));
    if (!head->text)
        return;
    add_bytes(out, head->text->thread);
    add_time_and_period(out, (int64_t)entry->time, is_tracepoint ? UNKNOWN : entry->period);
    add_bytes(out, head->text->event);
    if (entry->details && is_tracepoint)
        tracepoint_line(writer->recording->file, event, entry->details->raw, out, writer->task);
    else if (entry->details)
        add_memory_details(event, entry->details, out);
    if (is_tracepoint && !has_stacks(event))
        text_add(out, "\n");
    else
        site_texts_add(&writer->sites, &part->sites.items[entry->site], out);
}

// A column of fixed width, such as `tr end  return`.
static void add_flags(const struct branch *branch, struct text *out)
{
    enum { WIDTH = 24 };
    size_t start = out->count;
    bool is_edge = branch->trace_begin || branch->trace_end;
    // In perf's flags, a plain jump is the absence of all the other kinds.
    const char *kind = is_edge && branch->kind == BRANCH_JMP ? NULL : branch_kind_name(branch->kind);
    text_add(out, "  ");
    if (is_edge)
        text_add(out, branch->trace_begin ? "tr strt " : "tr end  ");
    if (kind)
        text_add(out, kind);
    if (out->count - start < WIDTH)
        text_append(out, "                        ", WIDTH - (out->count - start));
}

static void add_branch_end(struct script_writer *writer, struct branch_stream *stream, int64_t ip, struct text *out)
{
    site_texts_add_spot(&writer->sites, (struct frame){ip, branch_end_place(&stream->samples, ip)}, out);
}

void script_add_branch(struct script_writer *writer, struct branch_stream *stream, struct text *out)
{
    const struct sample *sample = &stream->samples.sample;
    const struct branch *branch = &stream->branch;
    struct head_key key = {sample->event, sample_comm(&stream->samples), sample->tid, sample->cpu};
    struct entry_head *head = map_put(&writer->branch_heads, &key);
    if (head && !head->text)
        head->text = write_head(writer, &key, "branches", false);
    if (!head || !head->text)
        return;
    add_bytes(out, head->text->thread);
    add_time_and_period(out, sample->time, 1);
    add_bytes(out, head->text->event);
    add_flags(branch, out);
    text_add(out, " ");
    add_branch_end(writer, stream, branch->from_ip, out);
    text_add(out, " => ");
    add_branch_end(writer, stream, branch->to_ip, out);
    text_add(out, "\n");
}

bool script_writer_open(struct script_writer *writer, struct recording *recording, const struct script_entries *entries,
                        struct task *task)
{
    *writer = (struct script_writer){recording, task};
    vector_each (event, &recording->file->events)
        if ((int)strlen((*event)->name) > writer->event_width)
            writer->event_width = (int)strlen((*event)->name);
    return site_texts_open(&writer->sites, recording, entries, task);
}

void script_writer_close(struct script_writer *writer)
{
    arena_free(&writer->arena);
    site_texts_close(&writer->sites);
    map_free(&writer->branch_heads);
}
