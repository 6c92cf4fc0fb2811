#include "binary/decompress.h"

#include <libdeflate.h>
#include <lzma.h>
#include <zstd.h>

enum { STEP = 1 << 20, LARGEST_RESULT = 1 << 30 };

static bool is_xz(struct bytes bytes)
{
    return bytes.size > 6 && !memcmp(bytes.data,
                                     "\xfd"
                                     "7zXZ",
                                     6);
}

bool is_compressed(struct bytes bytes)
{
    return is_xz(bytes) || (bytes.size > 4 && load_u32(bytes.data, false) == ZSTD_MAGICNUMBER);
}

static bool make_room(struct text *plain)
{
    return plain->count < LARGEST_RESULT && vector_reserve(plain, plain->count + STEP);
}

static bool decompress_xz(struct bytes bytes, struct text *plain)
{
    lzma_stream stream = {.next_in = bytes.data, .avail_in = bytes.size};
    lzma_ret result = lzma_stream_decoder(&stream, LARGEST_RESULT, 0);
    while (result == LZMA_OK && make_room(plain)) {
        stream.next_out = (uint8_t *)plain->items + plain->count;
        stream.avail_out = STEP;
        result = lzma_code(&stream, LZMA_FINISH);
        plain->count = stream.total_out;
    }
    lzma_end(&stream);
    if (result == LZMA_MEM_ERROR)
        memory_note_failure();
    return result == LZMA_STREAM_END;
}

static bool decompress_zstd(struct bytes bytes, struct text *plain)
{
    ZSTD_DCtx *stream = ZSTD_createDCtx();
    ZSTD_inBuffer input = {bytes.data, bytes.size, 0};
    bool is_done = false;
    if (!stream)
        memory_note_failure();
    while (stream && !is_done && make_room(plain)) {
        ZSTD_outBuffer output = {plain->items + plain->count, STEP, 0};
        size_t result = ZSTD_decompressStream(stream, &output, &input);
        plain->count += output.pos;
        is_done = !result && input.pos == input.size;
        if (ZSTD_isError(result) || (!output.pos && input.pos == input.size))
            break;
    }
    ZSTD_freeDCtx(stream);
    return is_done;
}

bool decompress(struct bytes bytes, struct text *plain)
{
    return is_xz(bytes) ? decompress_xz(bytes, plain) : decompress_zstd(bytes, plain);
}

bool decompress_section(struct bytes bytes, void *plain, size_t size)
{
    if (is_compressed(bytes))
        return ZSTD_decompress(plain, size, bytes.data, bytes.size) == size;
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    if (!inflater)
        memory_note_failure();
    bool is_whole = inflater && libdeflate_zlib_decompress(inflater, bytes.data, bytes.size, plain, size, NULL) ==
                                    LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(inflater);
    return is_whole;
}
