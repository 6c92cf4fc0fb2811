#include "perfdata/expansion.h"

#include <errno.h>
#include <zstd.h>
#include <zstd_errors.h>

enum { STEP = 256 << 10, MOST_RATIO = 4096, ALWAYS_ALLOWED = 256 << 20 };

struct expansion {
    struct record_reader stored;
    struct part *part;
    ZSTD_DStream *stream;
    int spill;
    uint64_t origin, size;
    VECTOR(uint8_t) pending; // decompressed, but not yet a whole record
    bool finished;
    uint64_t first_position;
};

static void open_stored(struct expansion *expansion, struct source *source, struct task *task)
{
    uint64_t position = expansion->first_position;
    record_reader_open(&expansion->stored, source, position, (position | low_bits(PART_SHIFT)) + 1, task);
    expansion->stored.keeps_compressed = true;
}

struct expansion *expansion_start(struct source *source, uint64_t position, struct task *task)
{
    struct expansion *expansion = memory_zeroed(1, sizeof *expansion);
    if (!expansion)
        return NULL;
    expansion->part = &source->parts.items[position >> PART_SHIFT];
    expansion->origin = position & low_bits(PART_SHIFT);
    expansion->first_position = position;
    open_stored(expansion, source, task);
    if ((expansion->spill = file_open_temporary()) < 0)
        task_fail(task, "%s: cannot make a temporary file to decompress into: %s; set TMPDIR to a writable folder",
                  expansion->part->path, file_error_text(errno));
    else if ((expansion->stream = ZSTD_createDStream()))
        return expansion;
    else
        memory_note_failure();
    expansion_free(expansion);
    return NULL;
}

void expansion_free(struct expansion *expansion)
{
    if (!expansion)
        return;
    record_reader_close(&expansion->stored);
    ZSTD_freeDStream(expansion->stream);
    file_close(&expansion->spill);
    vector_free(&expansion->pending);
    free(expansion);
}

bool expansion_covers(const struct expansion *expansion, uint64_t offset)
{
    return expansion && offset >= expansion->origin;
}

static bool spill(struct expansion *expansion, const void *bytes, size_t size, struct task *task)
{
    const struct part *part = expansion->part;
    if (expansion->size > ALWAYS_ALLOWED + (part->end - part->start) * MOST_RATIO)
        return task_fail(task, "%s: decompresses to more than %d times its size, which no recording does", part->path,
                         MOST_RATIO);
    if (!file_write_at(expansion->spill, bytes, size, expansion->size))
        return task_fail(task, "%s: cannot write its decompressed form: %s; set TMPDIR to a folder with more room",
                         part->path, file_error_text(errno));
    expansion->size += size;
    return true;
}

// A record can straddle two compressed ones with a plain record between them, so only whole records are written.
static bool spill_whole_records(struct expansion *expansion, uint64_t position, struct task *task)
{
    const struct source *source = expansion->stored.source;
    size_t whole = 0, count = expansion->pending.count;
    while (count - whole >= RECORD_HEADER_SIZE) {
        const uint8_t *header = expansion->pending.items + whole;
        uint32_t type = load_u32(header, source->big_endian);
        uint64_t size = record_size(header, source->big_endian);
        if (size < RECORD_HEADER_SIZE || size > ALWAYS_ALLOWED || type == RECORD_COMPRESSED ||
            type == RECORD_COMPRESSED2)
            return source_fail_at(source, position, "its compressed contents are not records", task);
        if (size > count - whole)
            break;
        whole += size;
    }
    if (!spill(expansion, expansion->pending.items, whole, task))
        return false;
    memmove(expansion->pending.items, expansion->pending.items + whole, count - whole);
    expansion->pending.count -= whole;
    return true;
}

static bool decompress(struct expansion *expansion, const struct record *record, struct task *task)
{
    const struct source *source = expansion->stored.source;
    struct cursor cursor = cursor_over(record->body, source->big_endian);
    uint64_t size = record->type == RECORD_COMPRESSED2 ? cursor_u64(&cursor) : record->body.size;
    struct bytes packed = cursor_take(&cursor, size, 1);
    if (cursor.overrun)
        return source_fail_at(source, record->position, "its compressed data is longer than it is", task);
    ZSTD_inBuffer input = {packed.data, packed.size, 0};
    for (bool is_full = true; is_full || input.pos < input.size;) {
        if (!vector_reserve(&expansion->pending, expansion->pending.count + STEP))
            return false;
        ZSTD_outBuffer output = {expansion->pending.items + expansion->pending.count, STEP, 0};
        size_t result = ZSTD_decompressStream(expansion->stream, &output, &input);
        if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
            memory_note_failure();
        if (ZSTD_isError(result))
            return source_fail_at(source, record->position, ZSTD_getErrorName(result), task);
        is_full = output.pos == output.size;
        expansion->pending.count += output.pos;
        if (!spill_whole_records(expansion, record->position, task))
            return false;
    }
    return true;
}

static bool copy(struct expansion *expansion, const struct record *record, struct task *task)
{
    if (!spill(expansion, record->body.data - RECORD_HEADER_SIZE, record->body.size + RECORD_HEADER_SIZE, task))
        return false;
    uint8_t block[16 << 10];
    uint64_t start = record_payload_position(record) & low_bits(PART_SHIFT);
    for (uint64_t done = 0; done < record->payload_size; done += sizeof block) {
        size_t size = record->payload_size - done < sizeof block ? record->payload_size - done : sizeof block;
        if (file_read_at(expansion->part->descriptor, block, size, start + done) != size)
            return source_fail_at(expansion->stored.source, record->position, "its data cannot be read", task);
        if (!spill(expansion, block, size, task))
            return false;
    }
    return true;
}

// A stream cannot go back by one record, so after a failure the next reader starts it afresh: the cause may have gone.
// What is in the file stays valid, since the same bytes are written again.
static void start_again(struct expansion *expansion, struct task *task)
{
    struct source *source = expansion->stored.source;
    record_reader_close(&expansion->stored);
    open_stored(expansion, source, task);
    ZSTD_DCtx_reset(expansion->stream, ZSTD_reset_session_only);
    expansion->pending.count = 0;
    expansion->size = 0;
}

uint64_t expansion_extend(struct expansion *expansion, uint64_t offset, struct task *task)
{
    while (!expansion->finished && expansion->origin + expansion->size < offset && task_ok(task)) {
        struct record record;
        expansion->stored.task = task;
        if (!record_read(&expansion->stored, &record)) {
            expansion->finished =
                task_ok(task) && spill(expansion, expansion->pending.items, expansion->pending.count, task);
            break;
        }
        bool is_compressed = record.type == RECORD_COMPRESSED || record.type == RECORD_COMPRESSED2;
        if (!(is_compressed ? decompress : copy)(expansion, &record, task))
            start_again(expansion, task);
    }
    return expansion->origin + expansion->size;
}

bool expansion_read(const struct expansion *expansion, uint64_t offset, void *buffer, size_t size, struct task *task)
{
    return file_read_at(expansion->spill, buffer, size, offset - expansion->origin) == size ||
           task_fail(task, "%s: cannot read its decompressed form: %s", expansion->part->path, file_error_text(errno));
}
