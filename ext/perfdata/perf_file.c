#include "perfdata/perf_file.h"

#include "perfdata/features.h"
#include "perfdata/tracepoints.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <unistd.h>

enum { PIPE_HEADER_SIZE = 16, SHORT_HEADER_SIZE = 72, HEADER_SIZE = 104, SECTION_SIZE = 16, LARGEST_SECTION = 1 << 30 };

struct opening {
    struct perf_file *file;
    struct task *task;
    bool partial;
};

static struct part *main_part(const struct perf_file *file)
{
    return &file->source.parts.items[0];
}

static bool fail_damaged(const struct opening *opening, uint64_t offset, const char *cause)
{
    return task_fail(opening->task, "%s: damaged header at offset %" PRIu64 ": %s; copy the file again or record anew",
                     opening->file->path, offset, cause);
}

static bool is_inside(const struct perf_file *file, uint64_t offset, uint64_t size)
{
    uint64_t file_size = main_part(file)->stamp.size;
    return offset <= file_size && size <= file_size - offset;
}

static struct bytes read_bytes(struct perf_file *file, uint64_t position, uint64_t size, struct task *task)
{
    if (size > LARGEST_SECTION) {
        task_fail(task, "%s: the section at offset %" PRIu64 " is larger than the limit of 1 GiB", file->path,
                  position);
        return (struct bytes){0};
    }
    uint8_t *data = arena_allocate(&file->pool.arena, size);
    if (data && file_read_at(main_part(file)->descriptor, data, size, position) == size)
        return (struct bytes){data, size};
    task_fail(task, "%s: cannot read %" PRIu64 " bytes at offset %" PRIu64 "; the file may have changed", file->path,
              size, position);
    return (struct bytes){0};
}

struct bytes perf_file_feature(struct perf_file *file, enum feature feature, struct task *task)
{
    if (!file->features[feature].data && file->sections[feature].size)
        file->features[feature] = read_bytes(file, file->sections[feature].offset, file->sections[feature].size, task);
    return file->features[feature];
}

// A pipe can be read only once, so it is copied.
static int copy_stream(const char *path, struct task *task)
{
    int stream AUTO_CLOSE = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    int copy = stream < 0 ? -1 : file_open_temporary();
    char block[1 << 16];
    for (uint64_t size = 0; copy >= 0 && task_continues(task, "reading the pipe", -1);) {
        if (poll(&(struct pollfd){stream, POLLIN, 0}, 1, 50) <= 0)
            continue;
        ssize_t count = read(stream, block, sizeof block);
        if (!count)
            return copy;
        if (count < 0 ? errno != EAGAIN && errno != EINTR : !file_write_at(copy, block, count, size))
            break;
        size += count > 0 ? count : 0;
    }
    file_close(&copy);
    return -1;
}

static bool add_part(struct opening *opening, const char *path, bool is_stream)
{
    struct perf_file *file = opening->file;
    struct part part = {.path = pool_intern(&file->pool, path, strlen(path)), .may_end_midway = opening->partial};
    struct stat status;
    part.descriptor = is_stream ? copy_stream(path, opening->task) : file_open_regular(path, &part.stamp);
    if (part.descriptor < 0)
        return task_fail(opening->task,
                         "%s: cannot open: %s; give a file that `perf record` wrote, or a name= of dtprof_open", path,
                         file_error_text(errno));
    if (is_stream && !fstat(part.descriptor, &status))
        part.stamp = file_stamp_from(&status);
    part.end = part.stamp.size & low_bits(PART_SHIFT);
    if (part.path && vector_push(&file->source.parts, part))
        return true;
    file_close(&part.descriptor);
    return false;
}

static bool add_numbered_parts(struct opening *opening)
{
    struct perf_file *file = opening->file;
    for (int number = 0;; number++) {
        LOCAL_TEXT(path);
        text_format(&path, "%s.%d", main_part(file)->path, number);
        if (access(text_string(&path), F_OK))
            return true;
        if (number + 1 == MOST_PARTS)
            return task_fail(opening->task, "%s: more than %d data files", file->path, MOST_PARTS - 1);
        if (!add_part(opening, text_string(&path), false))
            return false;
        vector_last(&file->source.parts)->may_end_midway |= file->is_unfinished;
    }
}

static bool read_attributes(struct opening *opening, uint64_t entry_size, uint64_t offset, uint64_t size)
{
    struct perf_file *file = opening->file;
    if (entry_size < PERF_ATTR_SIZE_VER0 + SECTION_SIZE || !is_inside(file, offset, size))
        return fail_damaged(opening, 16, "the event descriptions lie outside the file");
    struct cursor entries = perf_file_cursor(file, read_bytes(file, offset, size, opening->task));
    uint64_t id_bytes = 0;
    for (; cursor_left(&entries) >= entry_size; offset += entry_size) {
        struct bytes attribute = cursor_take(&entries, entry_size - SECTION_SIZE, 1);
        uint64_t ids_offset = cursor_u64(&entries), ids_size = cursor_u64(&entries);
        if (!is_inside(file, ids_offset, ids_size) || !is_inside(file, 0, id_bytes += ids_size))
            return fail_damaged(opening, offset, "an event's ids lie outside the file");
        if (!event_add(file, attribute, read_bytes(file, ids_offset, ids_size, opening->task), opening->task))
            return false;
    }
    return task_ok(opening->task);
}

static void note_missing(struct perf_file *file, uint64_t offset, uint64_t size)
{
    uint64_t end = size > UINT64_MAX - offset ? UINT64_MAX : offset + size, file_size = main_part(file)->stamp.size;
    if (end > file_size && end - file_size > file->missing_bytes)
        file->missing_bytes = end - file_size;
}

static void locate_features(struct opening *opening, struct cursor *header, uint64_t table)
{
    struct perf_file *file = opening->file;
    uint64_t present[FEATURE_COUNT / 64];
    for (size_t i = 0; i < LENGTH(present); i++)
        present[i] = cursor_u64(header);
    // A 32-bit big-endian machine writes the set as 32-bit words. perf always records the host name.
    if (header->big_endian && !bits(present[0], FEATURE_HOSTNAME, 1) && bits(present[0], 32 + FEATURE_HOSTNAME, 1))
        for (size_t i = 0; i < LENGTH(present); i++)
            present[i] = present[i] << 32 | present[i] >> 32;

    for (int feature = 0; feature < FEATURE_COUNT; feature++) {
        if (!bits(present[feature / 64], feature % 64, 1))
            continue;
        note_missing(file, table, SECTION_SIZE);
        if (is_inside(file, table, SECTION_SIZE)) {
            struct cursor section = perf_file_cursor(file, read_bytes(file, table, SECTION_SIZE, opening->task));
            uint64_t offset = cursor_u64(&section), size = cursor_u64(&section);
            note_missing(file, offset, size);
            if (is_inside(file, offset, size)) {
                file->sections[feature].offset = offset;
                file->sections[feature].size = size;
            }
        }
        table += SECTION_SIZE;
    }
}

static bool read_file_header(struct opening *opening, struct cursor *header)
{
    struct perf_file *file = opening->file;
    uint64_t entry_size = cursor_u64(header), attributes = cursor_u64(header), attributes_size = cursor_u64(header);
    uint64_t data = cursor_u64(header), data_size = cursor_u64(header);
    cursor_skip(header, SECTION_SIZE);
    if (header->overrun)
        return fail_damaged(opening, main_part(file)->end, "the file ends inside its header");
    if (data < SHORT_HEADER_SIZE || data > low_bits(PART_SHIFT) || data_size > low_bits(PART_SHIFT))
        return fail_damaged(opening, 40, "the place of the records is impossible");
    if (!read_attributes(opening, entry_size, attributes, attributes_size))
        return false;

    struct part *part = main_part(file);
    file->is_unfinished = part->may_grow = !data_size;
    if (data_size)
        locate_features(opening, header, data + data_size);
    note_missing(file, data, data_size);
    if (file->missing_bytes && !opening->partial)
        return task_fail(opening->task,
                         "%s: cut off at offset %" PRIu64 ": at least %" PRIu64 " bytes are missing; copy the file "
                         "again, or open it with partial=1 to read the whole records",
                         file->path, part->end, file->missing_bytes);
    part->may_end_midway |= file->is_unfinished;
    part->start = data < part->end ? data : part->end;
    if (data_size && is_inside(file, data, data_size))
        part->end = data + data_size;
    return true;
}

static bool keep_feature(struct perf_file *file, uint64_t feature, struct bytes bytes)
{
    if (feature >= FEATURE_COUNT)
        return true;
    file->features[feature] = (struct bytes){arena_copy(&file->pool.arena, bytes.data, bytes.size), bytes.size};
    return file->features[feature].data;
}

// A pipe has no header to speak of: its first records say the same things.
static bool read_leading_records(struct opening *opening)
{
    struct perf_file *file = opening->file;
    struct record_reader reader CLEANUP(record_reader_close);
    record_reader_open(&reader, &file->source, 0, 1ULL << PART_SHIFT, opening->task);
    reader.keeps_compressed = true;
    struct record record;
    while (record_read(&reader, &record) && record.type != PERF_RECORD_SAMPLE && record.type != RECORD_AUXTRACE &&
           record.type != RECORD_COMPRESSED && record.type != RECORD_COMPRESSED2) {
        struct cursor body = perf_file_cursor(file, record.body);
        bool is_read = true;
        if (record.type == RECORD_ATTR) {
            uint32_t size = record.body.size >= 8 ? load_u32(record.body.data + 4, body.big_endian) : 0;
            struct bytes attribute = cursor_take(&body, size ? size : PERF_ATTR_SIZE_VER0, 1);
            if (attribute.size < PERF_ATTR_SIZE_VER0)
                return source_fail_at(&file->source, record.position, "the event description is incomplete",
                                      opening->task);
            is_read = event_add(file, attribute, cursor_take(&body, cursor_left(&body), 1), opening->task);
        } else if (record.type == RECORD_FEATURE) {
            uint64_t feature = cursor_u64(&body);
            is_read = keep_feature(file, feature, cursor_take(&body, cursor_left(&body), 1));
        } else if (record.type == RECORD_SIMPLEPERF_TRACING_DATA ||
                   (record.type == RECORD_TRACING_DATA && !record.payload_size)) {
            is_read = keep_feature(file, FEATURE_TRACING_DATA, cursor_take(&body, cursor_u32(&body), 1));
        } else if (record.type == RECORD_TRACING_DATA) {
            file->sections[FEATURE_TRACING_DATA].offset = record_payload_position(&record);
            file->sections[FEATURE_TRACING_DATA].size = record.payload_size;
        } else if (record.type == RECORD_EVENT_UPDATE || record.type == RECORD_EVENT_TYPE) {
            event_name_from_record(file, &record);
        }
        if (!is_read)
            return false;
    }
    return task_ok(opening->task);
}

// simpleperf writes them as a record.
static bool lacks_tracepoint_formats(const struct perf_file *file)
{
    vector_each (event, &file->events)
        if ((*event)->type == PERF_TYPE_TRACEPOINT)
            return !file->sections[FEATURE_TRACING_DATA].size;
    return false;
}

static bool read_header(struct opening *opening)
{
    struct perf_file *file = opening->file;
    uint8_t start[HEADER_SIZE] = {0};
    size_t size = file_read_at(main_part(file)->descriptor, start, sizeof start, 0);
    file->source.big_endian = !memcmp(start, "2ELIFREP", 8);
    if (!file->source.big_endian && memcmp(start, "PERFILE2", 8) != 0)
        return task_fail(
            opening->task,
            "%s: not a perf recording: %s at offset 0; give a file that `perf record` wrote, or an ELF file",
            file->path, size ? "no PERFILE2 signature" : "the file is empty");
    struct cursor header = perf_file_cursor(file, (struct bytes){start, size});
    cursor_skip(&header, 8);
    uint64_t header_size = cursor_u64(&header);
    if (header_size == PIPE_HEADER_SIZE) {
        file->is_pipe_format = main_part(file)->may_hold_messages = true;
        main_part(file)->start = PIPE_HEADER_SIZE;
        return read_leading_records(opening);
    }
    if (header_size < HEADER_SIZE)
        return fail_damaged(opening, 8, "the header's size is impossible");
    return read_file_header(opening, &header) && (!lacks_tracepoint_formats(file) || read_leading_records(opening));
}

struct perf_file *perf_file_empty(const char *path, const struct file_stamp *stamp)
{
    struct perf_file *file = memory_zeroed(1, sizeof *file);
    if (!file)
        return NULL;
    file->references = 1;
    file->stamp = *stamp;
    file->wall_clock_offset = UNKNOWN;
    file->is_timed = true;
    if ((file->path = pool_intern(&file->pool, path, strlen(path))))
        return file;
    perf_file_release(file);
    return NULL;
}

struct perf_file *perf_file_open(const char *path, bool partial, struct task *task)
{
    struct stat status = {0};
    stat(path, &status);
    struct file_stamp stamp = file_stamp_from(&status);
    struct perf_file *file = perf_file_empty(path, &stamp);
    if (!file)
        return NULL;
    file->is_stream = S_ISFIFO(status.st_mode);
    LOCAL_TEXT(main_path);
    text_format(&main_path, S_ISDIR(status.st_mode) ? "%s/data" : "%s", path);
    struct opening opening = {file, task, partial};
    if (add_part(&opening, text_string(&main_path), file->is_stream) && read_header(&opening) &&
        (!(S_ISDIR(status.st_mode) || file->sections[FEATURE_DIRECTORY].size) || add_numbered_parts(&opening)) &&
        features_read(file, task) && events_finish(file, task))
        return file;
    perf_file_release(file);
    return NULL;
}

void perf_file_release(struct perf_file *file)
{
    if (!file || --file->references)
        return;
    tracepoints_free(file->tracepoints);
    source_free(&file->source);
    vector_free(&file->events);
    map_free(&file->events_by_id);
    vector_free(&file->header);
    vector_free(&file->build_ids);
    vector_free(&file->cpus);
    vector_free(&file->pmus);
    pool_free(&file->pool);
    free(file);
}
