// Reads numbers of either byte order from memory. Reading past the end gives zeros and sets `overrun`, so that a
// parser checks once, when it is done.
#pragma once

#include "base/memory.h"

#include <endian.h>

struct bytes {
    const uint8_t *data;
    size_t size;
};

struct cursor {
    const uint8_t *at, *end;
    bool big_endian, overrun;
};

ALWAYS_INLINE uint64_t load_u64(const uint8_t *bytes, bool big_endian)
{
    uint64_t value;
    memcpy(&value, bytes, sizeof value);
    return big_endian ? be64toh(value) : le64toh(value);
}

ALWAYS_INLINE uint32_t load_u32(const uint8_t *bytes, bool big_endian)
{
    uint32_t value;
    memcpy(&value, bytes, sizeof value);
    return big_endian ? be32toh(value) : le32toh(value);
}

ALWAYS_INLINE uint16_t load_u16(const uint8_t *bytes, bool big_endian)
{
    return (uint16_t)(big_endian ? bytes[0] << 8 | bytes[1] : bytes[1] << 8 | bytes[0]);
}

static inline uint64_t load_unsigned(const uint8_t *bytes, size_t size, bool big_endian)
{
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value = value << 8 | bytes[big_endian ? i : size - 1 - i];
    return value;
}

static inline void store_unsigned(uint8_t *bytes, size_t size, bool big_endian, uint64_t value)
{
    for (size_t i = 0; i < size; i++, value >>= 8)
        bytes[big_endian ? size - 1 - i : i] = (uint8_t)value;
}

ALWAYS_INLINE uint64_t low_bits(unsigned count)
{
    return count >= 64 ? UINT64_MAX : (1ULL << count) - 1;
}

ALWAYS_INLINE uint64_t bits(uint64_t word, unsigned lowest, unsigned count)
{
    return (word >> lowest) & low_bits(count);
}

ALWAYS_INLINE int64_t sign_extend(uint64_t value, unsigned width)
{
    uint64_t sign = 1ULL << ((width - 1) & 63);
    return (int64_t)(((value & low_bits(width)) ^ sign) - sign);
}

static inline uint64_t align_up(uint64_t value, uint64_t alignment)
{
    return alignment > 1 ? (value + alignment - 1) / alignment * alignment : value;
}

ALWAYS_INLINE struct cursor cursor_over(struct bytes bytes, bool big_endian)
{
    return (struct cursor){bytes.data, bytes.data ? bytes.data + bytes.size : NULL, big_endian, false};
}

ALWAYS_INLINE size_t cursor_left(const struct cursor *cursor)
{
    return cursor->end - cursor->at;
}

// `count` items of `size` bytes each; empty on overrun.
ALWAYS_INLINE struct bytes cursor_take(struct cursor *cursor, uint64_t count, size_t size)
{
    if (__builtin_expect(count > cursor_left(cursor) / size, 0)) {
        cursor->overrun = true;
        cursor->at = cursor->end;
        return (struct bytes){0};
    }
    if (!count)
        return (struct bytes){cursor->at, 0};
    cursor->at += count * size;
    return (struct bytes){cursor->at - count * size, count * size};
}

ALWAYS_INLINE void cursor_skip(struct cursor *cursor, uint64_t size)
{
    cursor_take(cursor, size, 1);
}

ALWAYS_INLINE uint64_t cursor_u64(struct cursor *cursor)
{
    struct bytes field = cursor_take(cursor, 8, 1);
    return field.size ? load_u64(field.data, cursor->big_endian) : 0;
}

ALWAYS_INLINE uint32_t cursor_u32(struct cursor *cursor)
{
    struct bytes field = cursor_take(cursor, 4, 1);
    return field.size ? load_u32(field.data, cursor->big_endian) : 0;
}

ALWAYS_INLINE uint64_t cursor_unsigned(struct cursor *cursor, size_t size)
{
    struct bytes field = cursor_take(cursor, size, 1);
    return load_unsigned(field.data, field.size, cursor->big_endian);
}

// The text up to the next zero byte or the end, without that byte.
static inline struct bytes cursor_text(struct cursor *cursor)
{
    if (!cursor_left(cursor))
        return (struct bytes){(const uint8_t *)"", 0};
    struct bytes text = cursor_take(cursor, strnlen((const char *)cursor->at, cursor_left(cursor)), 1);
    cursor_skip(cursor, cursor_left(cursor) > 0);
    return text;
}

// A number in groups of seven bits, the lowest first (LEB128). `width` gets how many bits it had.
ALWAYS_INLINE uint64_t cursor_seven_bit_groups(struct cursor *cursor, unsigned *width)
{
    uint64_t value = 0;
    for (*width = 0; cursor_left(cursor) && *width < 64;) {
        uint8_t byte = *cursor->at++;
        value |= (uint64_t)(byte & 0x7f) << *width;
        *width += 7;
        if (byte < 0x80)
            return value;
    }
    cursor_skip(cursor, UINT64_MAX);
    return 0;
}

ALWAYS_INLINE uint64_t cursor_uleb(struct cursor *cursor)
{
    unsigned width;
    return cursor_seven_bit_groups(cursor, &width);
}

ALWAYS_INLINE int64_t cursor_sleb(struct cursor *cursor)
{
    unsigned width;
    uint64_t value = cursor_seven_bit_groups(cursor, &width);
    return width && width < 64 ? sign_extend(value, width) : (int64_t)value;
}

// The same as a C string; NULL unless a zero byte ends it.
static inline const char *cursor_string(struct cursor *cursor)
{
    size_t left = cursor_left(cursor);
    struct bytes text = cursor_text(cursor);
    return text.size < left ? (const char *)text.data : NULL;
}
