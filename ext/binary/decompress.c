#include "binary/decompress.h"

#include <libdeflate.h>
#include <lzma.h>
#include <zstd.h>
#include <zstd_errors.h>

enum { STEP = 1 << 20, LARGEST_RESULT = 1 << 30, USUAL_RATIO = 6 };

static bool is_xz_or_lzma(struct bytes bytes)
{
    static const uint8_t xz[] = {0xfd, '7', 'z', 'X', 'Z', 0}, lzma[] = {0x5d, 0, 0};
    return bytes.size > sizeof xz && (!memcmp(bytes.data, xz, sizeof xz) || !memcmp(bytes.data, lzma, sizeof lzma));
}

static bool is_zstd(struct bytes bytes)
{
    return bytes.size > 4 && load_u32(bytes.data, false) == ZSTD_MAGICNUMBER;
}

static bool is_gzip(struct bytes bytes)
{
    return bytes.size > 2 && load_u16(bytes.data, true) == 0x1f8b;
}

bool is_compressed(struct bytes bytes)
{
    return is_xz_or_lzma(bytes) || is_zstd(bytes) || is_gzip(bytes);
}

static bool make_room(struct text *plain)
{
    return plain->count < plain->capacity ||
           (plain->count < LARGEST_RESULT && vector_reserve(plain, plain->count + STEP));
}

static bool decompress_xz(struct bytes bytes, struct text *plain)
{
    lzma_stream stream = {.next_in = bytes.data, .avail_in = bytes.size};
    lzma_ret result = lzma_auto_decoder(&stream, LARGEST_RESULT, 0);
    while (result == LZMA_OK && make_room(plain)) {
        stream.next_out = (uint8_t *)plain->items + plain->count;
        stream.avail_out = plain->capacity - plain->count;
        result = lzma_code(&stream, LZMA_FINISH);
        plain->count = stream.total_out;
    }
    lzma_end(&stream);
    if (result == LZMA_MEM_ERROR)
        memory_note_failure();
    return result == LZMA_STREAM_END;
}

enum attempt { SUCCEEDED, FAILED, NEEDS_ROOM };

// As a stream, a kernel would pass through a window of 128 MiB, which doubles the time.
static enum attempt try_zstd(struct bytes bytes, struct text *plain)
{
    size_t result = ZSTD_decompress(plain->items, plain->capacity, bytes.data, bytes.size);
    if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
        memory_note_failure();
    if (ZSTD_isError(result))
        return ZSTD_getErrorCode(result) == ZSTD_error_dstSize_tooSmall ? NEEDS_ROOM : FAILED;
    plain->count = result;
    return SUCCEEDED;
}

static struct libdeflate_decompressor *create_inflater(void)
{
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    if (!inflater)
        memory_note_failure();
    return inflater;
}

static enum attempt try_gzip(struct bytes bytes, struct text *plain)
{
    struct libdeflate_decompressor *inflater = create_inflater();
    if (!inflater)
        return FAILED;
    enum libdeflate_result result =
        libdeflate_gzip_decompress(inflater, bytes.data, bytes.size, plain->items, plain->capacity, &plain->count);
    libdeflate_free_decompressor(inflater);
    if (result == LIBDEFLATE_INSUFFICIENT_SPACE)
        return NEEDS_ROOM;
    return result == LIBDEFLATE_SUCCESS ? SUCCEEDED : FAILED;
}

bool decompress(struct bytes bytes, struct text *plain)
{
    if (is_xz_or_lzma(bytes))
        return decompress_xz(bytes, plain);
    size_t room = plain->capacity ? plain->capacity : bytes.size * USUAL_RATIO;
    for (;; room = plain->capacity * 2) {
        if (!vector_reserve(plain, room < LARGEST_RESULT ? room : LARGEST_RESULT))
            return false;
        enum attempt attempt = is_gzip(bytes) ? try_gzip(bytes, plain) : try_zstd(bytes, plain);
        if (attempt != NEEDS_ROOM || plain->capacity >= LARGEST_RESULT)
            return attempt == SUCCEEDED;
    }
}

bool decompress_section(struct bytes bytes, void *plain, size_t size)
{
    if (is_zstd(bytes))
        return ZSTD_decompress(plain, size, bytes.data, bytes.size) == size;
    struct libdeflate_decompressor *inflater = create_inflater();
    bool is_whole = inflater && libdeflate_zlib_decompress(inflater, bytes.data, bytes.size, plain, size, NULL) ==
                                    LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(inflater);
    return is_whole;
}
