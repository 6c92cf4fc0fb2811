#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>

void text_append(struct text *text, const char *bytes, size_t size)
{
    if (!vector_reserve(text, text->count + size + 1))
        return;
    if (size)
        memcpy(text->items + text->count, bytes, size);
    text_truncate(text, text->count + size);
}

void text_add(struct text *text, const char *string)
{
    text_append(text, string, strlen(string));
}

void text_truncate(struct text *text, size_t size)
{
    if (size >= text->capacity)
        return;
    text->count = size;
    text->items[size] = 0;
}

static void add_formatted(struct text *text, const char *format, va_list arguments)
{
    char brief[256];
    va_list again;
    va_copy(again, arguments);
    int size = vsnprintf(brief, sizeof brief, format, arguments);
    if (size >= 0 && (size_t)size < sizeof brief)
        text_append(text, brief, size);
    else if (size > 0 && vector_reserve(text, text->count + size + 1))
        text->count += vsnprintf(text->items + text->count, size + 1, format, again);
    va_end(again);
}

void text_format(struct text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_formatted(text, format, arguments);
    va_end(arguments);
}

// The size of the printable UTF-8 character at `bytes`, or 0.
static size_t printable_size(const uint8_t *bytes, size_t left)
{
    if (bytes[0] < 0x80)
        return bytes[0] >= ' ' && bytes[0] != 0x7f;
    static const uint32_t smallest[] = {[2] = 0xa0, [3] = 0x800, [4] = 0x10000};
    size_t size = bytes[0] >= 0xf8 ? 0 : bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : bytes[0] >= 0xc0 ? 2 : 0;
    if (!size || size > left)
        return 0;
    uint32_t code = bytes[0] & (0x7f >> size);
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3f);
    }
    bool is_character = code <= 0x10ffff && (code < 0xd800 || code > 0xdfff) && (code | 1) != 0xffff;
    return code >= smallest[size] && is_character ? size : 0;
}

static size_t printable_prefix(const char *bytes, size_t size)
{
    size_t at = 0, step;
    while (at < size && (step = printable_size((const uint8_t *)bytes + at, size - at)))
        at += step;
    return at;
}

void text_add_printable(struct text *text, const char *bytes, size_t size)
{
    for (size_t at = 0; at < size;) {
        size_t clean = printable_prefix(bytes + at, size - at);
        text_append(text, bytes + at, clean);
        at += clean;
        if (at < size)
            text_format(text, "\\x%02x", (uint8_t)bytes[at++]);
    }
}

void text_add_json_string(struct text *text, const char *bytes, size_t size)
{
    LOCAL_TEXT(printable);
    text_add_printable(&printable, bytes, size);
    text_add(text, "\"");
    vector_each (character, &printable) {
        if (*character == '"' || *character == '\\')
            text_add(text, "\\");
        text_append(text, character, 1);
    }
    text_add(text, "\"");
}

void text_add_hex(struct text *text, const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        text_format(text, "%02x", bytes[i]);
}

const char *pool_intern(struct pool *pool, const char *bytes, size_t size)
{
    for (uint64_t key = hash_bytes(bytes, size, 0);; key++) {
        struct pointer_entry *entry = map_put(&pool->strings, &key);
        if (!entry)
            return NULL;
        if (!entry->value)
            return entry->value = arena_copy_text(&pool->arena, bytes, size);
        const char *known = entry->value;
        if (!strncmp(known, bytes, size) && strlen(known) == size)
            return known;
    }
}

const char *pool_printable_within(struct pool *pool, const char *bytes, size_t limit)
{
    size_t size = strnlen(bytes, limit);
    if (printable_prefix(bytes, size) == size)
        return pool_intern(pool, bytes, size);
    LOCAL_TEXT(printable);
    text_add_printable(&printable, bytes, size);
    return pool_intern(pool, text_string(&printable), printable.count);
}

const char *pool_printable(struct pool *pool, const char *string)
{
    return string ? pool_printable_within(pool, string, strlen(string)) : NULL;
}

const char *pool_format(struct pool *pool, const char *format, ...)
{
    LOCAL_TEXT(text);
    va_list arguments;
    va_start(arguments, format);
    add_formatted(&text, format, arguments);
    va_end(arguments);
    return pool_printable(pool, text_string(&text));
}

void pool_free(struct pool *pool)
{
    arena_free(&pool->arena);
    map_free(&pool->strings);
}

const char *pool_find(const struct pool *pool, const char *string)
{
    for (uint64_t key = hash_text(string, 0);; key++) {
        const char *known = pointer_map_get(&pool->strings, key);
        if (!known || !strcmp(known, string))
            return known;
    }
}
