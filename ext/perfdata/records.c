#include "perfdata/records.h"

#include "perfdata/expansion.h"

#include <errno.h>
#include <inttypes.h>

enum { FIRST_WINDOW = 16 << 10, LARGEST_WINDOW = 256 << 10 };
enum { USUAL_RECORD = 1024, LARGEST_RECORD = 256 << 20, LONGEST_MESSAGE = 4096 };

static uint64_t offset_of(uint64_t position)
{
    return position & low_bits(PART_SHIFT);
}

static struct part *part_at(const struct source *source, uint64_t position)
{
    return &source->parts.items[position >> PART_SHIFT];
}

void source_free(struct source *source)
{
    vector_each (part, &source->parts) {
        expansion_free(part->expansion);
        file_close(&part->descriptor);
    }
    vector_free(&source->parts);
    map_free(&source->outlined_times);
}

uint64_t source_size(const struct source *source)
{
    uint64_t size = 0;
    vector_each (part, &source->parts)
        size += part->end - part->start;
    return size;
}

bool source_fail_at(const struct source *source, uint64_t position, const char *cause, struct task *task)
{
    const struct part *part = part_at(source, position);
    return task_fail(task, "%s: damaged record at offset %" PRIu64 "%s: %s; copy the file again or record anew",
                     part->path, offset_of(position),
                     expansion_covers(part->expansion, offset_of(position)) ? " (after decompression)" : "", cause);
}

// Another file of the same name cannot spoil what the descriptor reads, so small reads do not pay to look for one.
static bool is_unchanged(const struct part *part, bool checks_name)
{
    struct stat status;
    if (fstat(part->descriptor, &status))
        return false;
    struct file_stamp now = file_stamp_from(&status);
    if (checks_name && !stat(part->path, &status) && S_ISREG(status.st_mode) && status.st_ino != now.inode)
        return false;
    return part->may_grow ? now.size >= part->stamp.size : !memcmp(&now, &part->stamp, sizeof now);
}

static bool read_stored(const struct part *part, uint64_t offset, void *buffer, size_t size, struct task *task)
{
    bool is_whole = file_read_at(part->descriptor, buffer, size, offset) == size;
    if (!is_whole && errno)
        return task_fail(task, "%s: cannot read at offset %" PRIu64 ": %s", part->path, offset, file_error_text(errno));
    if (!is_whole || !is_unchanged(part, size >= FIRST_WINDOW))
        return task_fail(task, "%s: the file changed while it was being read; run the query again", part->path);
    return true;
}

bool source_read(struct source *source, uint64_t position, void *buffer, size_t size, struct task *task)
{
    const struct part *part = part_at(source, position);
    if (expansion_covers(part->expansion, offset_of(position)))
        return expansion_read(part->expansion, offset_of(position), buffer, size, task);
    return read_stored(part, offset_of(position), buffer, size, task);
}

uint64_t record_size(const uint8_t *header, bool big_endian)
{
    uint32_t type = load_u32(header, big_endian);
    uint64_t size = load_u16(header + 6, big_endian);
    if (type > RECORD_FIRST_OF_SIMPLEPERF && type <= RECORD_LAST_OF_SIMPLEPERF)
        size |= (uint64_t)load_u16(header + 4, big_endian) << 16;
    return size;
}

static uint64_t record_payload_size(const uint8_t *header, bool big_endian)
{
    uint32_t type = load_u32(header, big_endian);
    uint64_t size = record_size(header, big_endian);
    if (type == RECORD_AUXTRACE && size >= 16)
        return load_u64(header + 8, big_endian);
    // Early releases of simpleperf put the tracing data inside the record.
    return type == RECORD_TRACING_DATA && size >= 12 && size <= 16 ? load_u32(header + 8, big_endian) : 0;
}

void record_reader_open(struct record_reader *reader, struct source *source, uint64_t position, uint64_t stop,
                        struct task *task)
{
    if (!position && source->parts.count)
        position = source->parts.items[0].start;
    *reader = (struct record_reader){.source = source, .task = task, .position = position, .stop = stop};
}

void record_reader_close(struct record_reader *reader)
{
    vector_free(&reader->window);
    reader->at = reader->end = NULL;
}

static bool reads_expansion(const struct record_reader *reader)
{
    return !reader->keeps_compressed &&
           expansion_covers(part_at(reader->source, reader->position)->expansion, offset_of(reader->position));
}

// How many of the next `wanted` bytes exist.
static uint64_t available(struct record_reader *reader, uint64_t wanted)
{
    struct part *part = part_at(reader->source, reader->position);
    uint64_t offset = offset_of(reader->position), end = part->end;
    if (wanted > low_bits(PART_SHIFT))
        wanted = low_bits(PART_SHIFT);
    if (reads_expansion(reader))
        end = expansion_extend(part->expansion, offset + wanted, reader->task);
    return end <= offset ? 0 : end - offset < wanted ? end - offset : wanted;
}

// Makes the window hold the next `needed` bytes, if they exist.
static bool fill(struct record_reader *reader, size_t needed)
{
    if ((size_t)(reader->end - reader->at) >= needed)
        return true;
    const struct part *part = part_at(reader->source, reader->position);
    uint64_t offset = offset_of(reader->position);
    if (!task_continues(reader->task, "reading records",
                        reads_expansion(reader) ? -1 : (double)offset / (double)(part->end + 1)))
        return false;
    size_t wanted = reader->window.capacity ? LARGEST_WINDOW : FIRST_WINDOW;
    // What is left of a slice is read in one go, with little more than its last record needs.
    if (reader->stop > reader->position && reader->stop - reader->position < LARGEST_WINDOW + FIRST_WINDOW)
        wanted = reader->stop - reader->position + USUAL_RECORD;
    size_t size = available(reader, wanted > needed ? wanted : needed);
    reader->at = reader->end = NULL;
    if (size < needed || !vector_reserve(&reader->window, size))
        return false;
    if (!(reads_expansion(reader) ? expansion_read(part->expansion, offset, reader->window.items, size, reader->task)
                                  : read_stored(part, offset, reader->window.items, size, reader->task)))
        return false;
    reader->at = reader->window.items;
    reader->end = reader->at + size;
    return true;
}

static bool leave_part(struct record_reader *reader, uint64_t needed)
{
    if (!task_ok(reader->task))
        return false;
    struct part *part = part_at(reader->source, reader->position);
    uint64_t left = available(reader, needed);
    if (left && !part->may_end_midway)
        return task_fail(reader->task,
                         "%s: cut off or damaged at offset %" PRIu64 ": the last record lacks at least %" PRIu64
                         " bytes; copy the file again, or open it with partial=1 to read the whole records",
                         part->path, offset_of(reader->position), needed - left);
    if (left > part->leftover)
        part->leftover = left;
    size_t next = (reader->position >> PART_SHIFT) + 1;
    reader->position = (uint64_t)next << PART_SHIFT;
    reader->at = reader->end = NULL;
    return true;
}

static bool skip_message(struct record_reader *reader)
{
    static const char start[] = "[ perf record: ";
    if (!part_at(reader->source, reader->position)->may_hold_messages || !fill(reader, 1) || *reader->at != '[' ||
        !fill(reader, available(reader, LONGEST_MESSAGE)))
        return false;
    const uint8_t *end = memchr(reader->at, '\n', reader->end - reader->at);
    if (!end || (size_t)(end - reader->at) < strlen(start) || memcmp(reader->at, start, strlen(start)) != 0)
        return false;
    reader->position += end + 1 - reader->at;
    reader->at = end + 1;
    return true;
}

// This comes before framing, because the window may hold stored bytes at a place that is now read from the expansion.
static bool enter_expansion(struct record_reader *reader)
{
    if (reader->keeps_compressed || !fill(reader, RECORD_HEADER_SIZE))
        return false;
    uint32_t type = load_u32(reader->at, reader->source->big_endian);
    struct part *part = part_at(reader->source, reader->position);
    if (type != RECORD_COMPRESSED && type != RECORD_COMPRESSED2)
        return false;
    if (!part->expansion)
        part->expansion = expansion_start(reader->source, reader->position, reader->task);
    reader->at = reader->end = NULL;
    return part->expansion;
}

// Sets `size` and `payload` for the next record, or `needed` to how many bytes it would take.
static bool frame(struct record_reader *reader, uint64_t *size, uint64_t *payload, uint64_t *needed)
{
    bool big_endian = reader->source->big_endian;
    if (!fill(reader, *needed = RECORD_HEADER_SIZE))
        return false;
    *size = record_size(reader->at, big_endian);
    if (*size < RECORD_HEADER_SIZE || *size > LARGEST_RECORD || !load_u32(reader->at, big_endian))
        return source_fail_at(reader->source, reader->position, "its type or size is impossible", reader->task);
    if (!fill(reader, *needed = *size))
        return false;
    *payload = record_payload_size(reader->at, big_endian);
    if (*payload > low_bits(PART_SHIFT))
        return source_fail_at(reader->source, reader->position, "its data is impossibly large", reader->task);
    *needed += *payload;
    return !*payload || available(reader, *needed) == *needed;
}

bool record_read_slowly(struct record_reader *reader, struct record *record)
{
    struct source *source = reader->source;
    while (reader->position < reader->stop && reader->position >> PART_SHIFT < source->parts.count) {
        uint64_t size = 0, payload = 0, needed;
        if (skip_message(reader) || enter_expansion(reader))
            continue;
        if (!frame(reader, &size, &payload, &needed)) {
            if (!leave_part(reader, needed))
                return false;
            continue;
        }
        uint32_t type = load_u32(reader->at, source->big_endian);
        *record = (struct record){type,
                                  load_u16(reader->at + 4, source->big_endian),
                                  reader->position,
                                  {reader->at + RECORD_HEADER_SIZE, size - RECORD_HEADER_SIZE},
                                  payload};
        reader->position += needed;
        reader->at = needed < (size_t)(reader->end - reader->at) ? reader->at + needed : reader->end;
        return true;
    }
    return false;
}
