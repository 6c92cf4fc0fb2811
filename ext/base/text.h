// Building text, and keeping one copy of each string.
#pragma once

#include "base/map.h"

#define PRINTF_LIKE(position) __attribute__((format(printf, position, (position) + 1)))

// Text that grows. After a failed allocation it stays valid but short.
struct text {
    char *items;
    size_t count, capacity;
};

#define LOCAL_TEXT(name) struct text name AUTO_FREE = {0}

void text_append(struct text *text, const char *bytes, size_t size);
void text_add(struct text *text, const char *string);
void text_format(struct text *text, const char *format, ...) PRINTF_LIKE(2);
// Writes control characters and bytes that are not UTF-8 as \xNN, so that the result is safe to print anywhere.
void text_add_printable(struct text *text, const char *bytes, size_t size);
void text_add_json_string(struct text *text, const char *bytes, size_t size);
void text_add_hex(struct text *text, const uint8_t *bytes, size_t size);
void text_truncate(struct text *text, size_t size);

static inline const char *text_string(const struct text *text)
{
    return text->items ? text->items : "";
}

static inline bool starts_with(const char *string, const char *prefix)
{
    return !strncmp(string, prefix, strlen(prefix));
}

static inline bool ends_with(const char *string, const char *suffix)
{
    size_t size = strlen(string), suffix_size = strlen(suffix);
    return size >= suffix_size && !strcmp(string + size - suffix_size, suffix);
}

// These compare a string with each item of an array of strings.
#define equals_one_of(string, array) matches_one_of(string, array, LENGTH(array), MATCH_WHOLE)
#define starts_with_one_of(string, array) matches_one_of(string, array, LENGTH(array), MATCH_START)
#define ends_with_one_of(string, array) matches_one_of(string, array, LENGTH(array), MATCH_END)
#define contains_one_of(string, array) matches_one_of(string, array, LENGTH(array), MATCH_ANYWHERE)

enum match_kind { MATCH_WHOLE, MATCH_START, MATCH_END, MATCH_ANYWHERE };

static inline bool matches_one_of(const char *string, const char *const *items, size_t count, enum match_kind kind)
{
    for (size_t i = 0; i < count; i++) {
        if (kind == MATCH_WHOLE && !strcmp(string, items[i]))
            return true;
        if (kind == MATCH_START && starts_with(string, items[i]))
            return true;
        if (kind == MATCH_END && ends_with(string, items[i]))
            return true;
        if (kind == MATCH_ANYWHERE && strstr(string, items[i]))
            return true;
    }
    return false;
}

// Such text is printable as it is, and has one cell for each byte.
static inline bool is_plain_ascii(const char *text, size_t size)
{
    bool is_plain = true;
    for (size_t i = 0; i < size; i++)
        is_plain &= text[i] >= ' ' && text[i] <= '~';
    return is_plain;
}

// False if either is NULL.
static inline bool same_text(const char *a, const char *b)
{
    return a && b && !strcmp(a, b);
}

static inline const char *path_file_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

// Equal strings from one pool are the same pointer.
struct pool {
    struct arena arena;
    pointer_map strings;
};

const char *pool_intern(struct pool *pool, const char *bytes, size_t size);
// NULL if the pool does not have it.
const char *pool_find(const struct pool *pool, const char *string);
// As pool_intern, for text from an input: see text_add_printable. It ends at the first zero byte or after `limit`.
const char *pool_printable_within(struct pool *pool, const char *bytes, size_t limit);
const char *pool_printable(struct pool *pool, const char *string);
const char *pool_format(struct pool *pool, const char *format, ...) PRINTF_LIKE(2);
void pool_free(struct pool *pool);
