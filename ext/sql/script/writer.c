#include "sql/script/writer.h"

#include "perfdata/tracepoints.h"
#include "symbols/preparation.h"

enum { TIME_WIDTH = 12, TIME_DECIMALS = 6, PERIOD_WIDTH = 10, LONGEST_NUMBER = 24 };
// The text of a site is kept once it has come up a few times, while there is room. Until then, that of a stack is put
// together from those of its frames.
enum { USES_BEFORE_KEEPING = 3, MOST_KEPT_SITE_BYTES = 64 << 20 };

// What stands before a sample's time, and what follows its period.
struct head_text {
    struct bytes thread, event;
};

static void add_bytes(struct text *out, struct bytes bytes)
{
    text_append(out, (const char *)bytes.data, bytes.size);
}

static struct bytes keep(struct script_writer *writer, const char *text, size_t size)
{
    const uint8_t *copy = arena_copy(&writer->arena, text, size);
    return (struct bytes){copy, copy ? size : 0};
}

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
    struct head_text text = {keep(writer, thread.items, thread.count), keep(writer, event.items, event.count)};
    return arena_copy(&writer->arena, &text, sizeof text);
}

static void add_function(struct text *out, int64_t ip, const char *name, int64_t offset)
{
    text_format(out, "%16" PRIx64 " %s", ip == UNKNOWN ? 0 : ip, name ? name : "[unknown]");
    if (name && offset != UNKNOWN)
        text_format(out, "+0x%" PRIx64, offset);
}

static const char *path_of(const struct place *place)
{
    if (!place || place->dso->kind == DSO_NOWHERE)
        return "[unknown]";
    // perf knows a module's file only by its build id.
    bool is_bare_module = place->dso->kind == DSO_MODULE && !place->dso->build_id.size;
    return is_bare_module ? place->dso->name : place->dso->path;
}

// The place is NULL for the unknown end of a branch.
static void write_spot(struct script_writer *writer, const struct frame *frame, struct text *out)
{
    const struct place *place = frame->place ? place_with_symbol(frame->place, writer->task) : NULL;
    const char *path = path_of(place);
    add_function(out, frame->ip, place ? place->symbol : NULL, place ? place->symbol_offset : UNKNOWN);
    text_add(out, " (");
    text_add_printable(out, path, strlen(path));
    text_add(out, ")");
}

static void write_frame(struct script_writer *writer, const struct frame *frame, struct text *out)
{
    struct place *place = frame->place;
    bool has_inlined = writer->recording->has_inlined_frames && place && place_with_symbol(place, writer->task) &&
                       place_with_inlined(place, writer->task);
    for (size_t i = 0; has_inlined && i < place->inlined_count; i++) {
        text_add(out, "\t");
        add_function(out, frame->ip, place->inlined[i], place->symbol_offset);
        text_add(out, " (inlined)\n");
    }
    text_add(out, "\t");
    write_spot(writer, frame, out);
    text_add(out, "\n");
}

typedef void frame_writer(struct script_writer *writer, const struct frame *frame, struct text *out);

static void add_kept(struct script_writer *writer, struct kept_frame *kept, frame_writer *write, struct text *out)
{
    if (!kept)
        return;
    if (kept->text.data) {
        add_bytes(out, kept->text);
        return;
    }
    size_t start = out->count;
    write(writer, &kept->key, out);
    kept->text = keep(writer, text_string(out) + start, out->count - start);
}

static void add_spot(struct script_writer *writer, struct frame spot, struct text *out)
{
    add_kept(writer, map_put(&writer->spots, &spot), write_spot, out);
}

static void add_frame(struct script_writer *writer, struct frame frame, struct text *out)
{
    add_kept(writer, map_put(&writer->frames, &frame), write_frame, out);
}

static struct frame leaf_of(const struct entry_site *site)
{
    return (struct frame){site->ip, place_at(site->location, PLACE_OF_CODE)};
}

static void write_site(struct script_writer *writer, const struct entry_site *site, struct text *out)
{
    if (site->stack) {
        text_add(out, "\n");
        for (size_t depth = 0; depth < site->stack->depth; depth++)
            add_frame(writer, site->stack->frames[depth], out);
    } else if (site->has_chain) { // tools that read this would drop a sample that has no frame
        text_add(out, "\n");
        add_frame(writer, leaf_of(site), out);
    } else {
        text_add(out, " ");
        add_spot(writer, leaf_of(site), out);
    }
    text_add(out, "\n");
}

static void add_site(struct script_writer *writer, struct entry_site *site, struct text *out)
{
    if (site->text.data) {
        add_bytes(out, site->text);
        return;
    }
    size_t start = out->count;
    write_site(writer, site, out);
    site->uses++;
    if (site->uses >= USES_BEFORE_KEEPING && writer->kept_site_bytes < MOST_KEPT_SITE_BYTES) {
        site->text = keep(writer, text_string(out) + start, out->count - start);
        writer->kept_site_bytes += site->text.size;
    }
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
        add_site(writer, &part->sites.items[entry->site], out);
}

static void add_flags(const struct branch *branch, struct text *out)
{
    char flags[] = "                        ";
    char *at = flags + 2;
    bool is_edge = branch->trace_begin || branch->trace_end;
    // In perf's flags, a plain jump is the absence of all the other kinds.
    const char *kind = is_edge && branch->kind == BRANCH_JMP ? NULL : branch_kind_name(branch->kind);
    if (is_edge)
        at = mempcpy(at, branch->trace_begin ? "tr strt " : "tr end  ", 8);
    if (kind)
        memcpy(at, kind, strnlen(kind, 8));
    text_append(out, flags, sizeof flags - 1);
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
    add_spot(writer, (struct frame){branch->from_ip, branch_end_place(&stream->samples, branch->from_ip)}, out);
    text_add(out, " => ");
    add_spot(writer, (struct frame){branch->to_ip, branch_end_place(&stream->samples, branch->to_ip)}, out);
    text_add(out, "\n");
}

// Names the places of all stacks ahead of the writing, on several threads.
static bool prepare_stacks(struct recording *recording, const struct script_entries *entries, struct task *task)
{
    unsigned needs = NEEDS_SYMBOLS | (recording->has_inlined_frames ? NEEDS_INLINED : 0);
    struct preparation preparation = {.threads = recording->threads, .needs = needs};
    pointer_map added CLEANUP(map_free) = {0};
    for (const struct entry_part *part = entries->parts; part < entries->parts + entries->part_count; part++)
        vector_each (site, &part->sites)
            for (size_t depth = 0; site->stack && depth < site->stack->depth; depth++) {
                struct place *place = site->stack->frames[depth].place;
                if (!pointer_map_get(&added, (uintptr_t)place) && pointer_map_set(&added, (uintptr_t)place, place))
                    preparation_add(&preparation, place->dso, place, task);
            }
    return preparation_run(&preparation, task);
}

bool script_writer_open(struct script_writer *writer, struct recording *recording, const struct script_entries *entries,
                        struct task *task)
{
    *writer = (struct script_writer){recording, task};
    vector_each (event, &recording->file->events)
        if ((int)strlen((*event)->name) > writer->event_width)
            writer->event_width = (int)strlen((*event)->name);
    return prepare_stacks(recording, entries, task);
}

void script_writer_close(struct script_writer *writer)
{
    arena_free(&writer->arena);
    map_free(&writer->frames);
    map_free(&writer->spots);
    map_free(&writer->branch_heads);
}
