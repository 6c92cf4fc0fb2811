#include "streams/blind_spots.h"

// One CPU's buffer. Records that do not say their CPU share the key ANY_CPU.
struct buffer_losses {
    int64_t key;
    uint64_t last_time;
    uint64_t noticed, counted; // by the kernel as it went, and by perf at the end
};

struct id_on_cpu {
    uint64_t key;
    int64_t cpu;
};

struct event_on_cpu {
    struct event_on_cpu_key {
        int64_t event, cpu;
    } key;
};
ASSERT_KEY(struct event_on_cpu_key, event, cpu);

struct loss_search {
    struct blind_spots *blind;
    const struct wait_decoder *decoder;
    struct sample_stream stream;
    MAP(struct buffer_losses) buffers;
    MAP(struct id_on_cpu) ids;
    uint64_t counted_anywhere; // lost samples whose CPU is not known
};

static void loss_search_free(struct loss_search *search)
{
    sample_stream_close(&search->stream);
    map_free(&search->buffers);
    map_free(&search->ids);
}

static void add_spot(struct blind_spots *blind, int64_t cpu, struct blind_spot spot)
{
    struct cpu_blind_spots *own = map_put(&blind->cpus, &cpu);
    if (own)
        (void)vector_push(&own->spots, spot);
    if (cpu != ANY_CPU)
        add_spot(blind, ANY_CPU, spot);
}

static struct buffer_losses *buffer_of(struct loss_search *search, int64_t cpu)
{
    int64_t key = cpu < 0 ? ANY_CPU : cpu;
    return map_put(&search->buffers, &key);
}

static void read_id_index(struct loss_search *search, struct cursor fields)
{
    for (uint64_t left = cursor_u64(&fields); left && !fields.overrun; left--) {
        uint64_t id = cursor_u64(&fields);
        cursor_skip(&fields, 8);
        int64_t cpu = (int64_t)cursor_u64(&fields);
        cursor_skip(&fields, 8);
        struct id_on_cpu *entry = map_put(&search->ids, &id);
        if (entry)
            entry->cpu = cpu;
    }
}

// perf 6.1 and later write each event's total when they stop. Only the id in these records is filled in.
static void read_lost_total(struct loss_search *search, const struct record *record, struct cursor fields)
{
    const struct perf_file *file = search->decoder->recording->file;
    size_t distance = event_id_distance(file, false);
    uint64_t id = 0, count = cursor_u64(&fields);
    if (record->body.size >= distance + 8)
        id = load_u64(record->body.data + record->body.size - distance - 8, file->source.big_endian);
    const struct id_on_cpu *entry = map_get(&search->ids, &id);
    struct buffer_losses *buffer = entry && entry->cpu >= 0 ? buffer_of(search, entry->cpu) : NULL;
    if (buffer)
        buffer->counted += count;
    else
        search->counted_anywhere += count;
}

static void note_time(struct loss_search *search, int64_t cpu, int64_t time)
{
    struct buffer_losses *buffer = cpu >= 0 && time > 0 ? buffer_of(search, cpu) : NULL;
    if (buffer)
        buffer->last_time = time;
}

static void read_loss_notice(struct loss_search *search, struct record_origin origin, struct cursor fields)
{
    struct buffer_losses *buffer = buffer_of(search, origin.cpu);
    if (!buffer)
        return;
    cursor_skip(&fields, 8);
    buffer->noticed += cursor_u64(&fields);
    add_spot(search->blind, buffer->key,
             (struct blind_spot){buffer->last_time, origin.time > 0 ? (uint64_t)origin.time : UINT64_MAX});
}

static void read_record(struct loss_search *search, const struct record *record)
{
    const struct perf_file *file = search->decoder->recording->file;
    struct cursor fields = perf_file_cursor(file, record->body);
    if (record->type == PERF_RECORD_SAMPLE) {
        const struct event *event = event_of_sample(&search->stream, record);
        if (event && !event->is_off_cpu && sample_stream_parse(&search->stream, event, record))
            note_time(search, search->stream.sample.cpu, search->stream.sample.time);
        return;
    }
    struct record_origin origin = record_origin(file, record);
    if (record->type == RECORD_ID_INDEX)
        read_id_index(search, fields);
    else if (record->type == PERF_RECORD_LOST)
        read_loss_notice(search, origin, fields);
    else if (record->type == PERF_RECORD_LOST_SAMPLES && !(record->misc & LOST_SAMPLES_WERE_FILTERED))
        read_lost_total(search, record, fields);
    else if (record_is_switch(record))
        note_time(search, origin.cpu, origin.time);
}

static void add_unnoticed_losses(struct loss_search *search)
{
    uint64_t unmatched = 0;
    vector_each (buffer, &search->buffers) {
        if (buffer->noticed > buffer->counted)
            unmatched += buffer->noticed - buffer->counted;
    }
    vector_each (buffer, &search->buffers) {
        bool may_be_here = search->counted_anywhere > unmatched;
        if (buffer->counted > buffer->noticed || may_be_here)
            add_spot(search->blind, buffer->key, (struct blind_spot){buffer->last_time, UINT64_MAX});
    }
}

// As after `perf record -C`.
static bool lacks_cpus(const struct loss_search *search)
{
    const struct perf_file *file = search->decoder->recording->file;
    uint32_t *cpu_counts AUTO_FREE = memory_zeroed(file->events.count + 1, sizeof *cpu_counts);
    LOCAL_MAP(struct event_on_cpu, seen);
    if (!cpu_counts)
        return false;
    vector_each (id, &search->ids) {
        const struct event *event = pointer_map_get(&file->events_by_id, id->key);
        if (!event || id->cpu < 0 || !wait_decoder_uses(search->decoder, event))
            continue;
        struct event_on_cpu_key key = {event->index, id->cpu};
        if (!map_get(&seen, &key) && map_put(&seen, &key))
            cpu_counts[event->index]++;
    }
    for (size_t i = 0; i < file->events.count; i++)
        if (cpu_counts[i] && cpu_counts[i] < file->online_cpus)
            return true;
    return false;
}

bool blind_spots_find(struct blind_spots *blind, const struct wait_decoder *decoder, struct task *task)
{
    const struct timeline *timeline = recording_timeline(decoder->recording, task);
    if (!timeline)
        return false;
    struct loss_search search CLEANUP(loss_search_free) = {blind, decoder};
    sample_stream_open(&search.stream, decoder->recording, WHOLE_RECORDING, task);
    bool has_losses = timeline->lost_records || timeline->lost_samples;
    for (struct record record; record_read(&search.stream.reader, &record);) {
        // The index of ids comes before all that the kernel wrote.
        if (!has_losses && (record.type == PERF_RECORD_SAMPLE || record_is_switch(&record)))
            break;
        read_record(&search, &record);
    }
    add_unnoticed_losses(&search);
    blind->lacks_cpus = lacks_cpus(&search);
    vector_each (cpu, &blind->cpus) {
        vector_sort_by(&cpu->spots, start);
        for (size_t i = 1; i < cpu->spots.count; i++)
            if (cpu->spots.items[i].end < cpu->spots.items[i - 1].end)
                cpu->spots.items[i].end = cpu->spots.items[i - 1].end;
    }
    return task_ok(task);
}

void blind_spots_free(struct blind_spots *blind)
{
    vector_each (cpu, &blind->cpus)
        vector_free(&cpu->spots);
    map_free(&blind->cpus);
}

bool blind_spots_search(const struct blind_spots *blind, int64_t cpu, uint64_t start, uint64_t end)
{
    const struct cpu_blind_spots *own = map_get(&blind->cpus, &cpu);
    size_t begun = own && end ? vector_count_up_to(&own->spots, start, end - 1) : 0;
    return begun && own->spots.items[begun - 1].end > start;
}
