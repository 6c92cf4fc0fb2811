#include "binary/jitdump.h"

enum { MAGIC = 0x4a695444, HEADER_SIZE = 40, RECORD_HEADER_SIZE = 16, CODE_LOAD = 0, CODE_MOVE = 1 };

const char *jitdump_parse(struct bytes contents, struct jitdump *dump)
{
    if (contents.size < HEADER_SIZE)
        return "it is too short for a jitdump";
    struct cursor file = cursor_over(contents, load_u32(contents.data, true) == MAGIC);
    uint32_t header_size = load_u32(contents.data + 8, file.big_endian);
    if (load_u32(contents.data, file.big_endian) != MAGIC || header_size < HEADER_SIZE)
        return "it is not a jitdump";
    dump->has_cpu_timestamps = load_u64(contents.data + 32, file.big_endian) & 1;
    cursor_skip(&file, header_size);
    pointer_map names CLEANUP(map_free) = {0};
    while (cursor_left(&file) >= RECORD_HEADER_SIZE && !memory_failed()) {
        uint32_t type = cursor_u32(&file), size = cursor_u32(&file);
        struct jit_code code = {.time = cursor_u64(&file)};
        struct cursor body = cursor_over(cursor_take(&file, size - RECORD_HEADER_SIZE, 1), file.big_endian);
        if (type != CODE_LOAD && type != CODE_MOVE)
            continue;
        cursor_skip(&body, type == CODE_MOVE ? 24 : 16);
        code.address = cursor_u64(&body);
        code.size = cursor_u64(&body);
        uint64_t index = cursor_u64(&body);
        if (type == CODE_LOAD && cursor_left(&body) && memchr(body.at, 0, cursor_left(&body)))
            pointer_map_set(&names, index, body.at);
        code.name = pointer_map_get(&names, index);
        if (code.name && !body.overrun && code.size)
            (void)vector_push(&dump->codes, code);
    }
    return NULL;
}
