#include "btf/check.h"

#include "base/vector.h"

#include <bpf/btf.h>

struct parts {
    struct bytes types, strings;
    bool big_endian;
};

static bool split_into_parts(struct bytes raw, struct parts *parts)
{
    if (raw.size < sizeof(struct btf_header) || raw.size > INT32_MAX)
        return false;
    parts->big_endian = load_u16(raw.data, true) == BTF_MAGIC;
    if (load_u16(raw.data, parts->big_endian) != BTF_MAGIC || raw.data[offsetof(struct btf_header, version)] != 1)
        return false;
    struct cursor cursor = cursor_over(raw, parts->big_endian);
    cursor_skip(&cursor, offsetof(struct btf_header, hdr_len));
    uint64_t header_size = cursor_u32(&cursor);
    uint64_t types_start = header_size + cursor_u32(&cursor);
    uint64_t types_size = cursor_u32(&cursor);
    uint64_t strings_start = header_size + cursor_u32(&cursor);
    uint64_t strings_size = cursor_u32(&cursor);
    // libbpf swaps the bytes only of a header that has no later additions.
    bool is_swapped = parts->big_endian != (BYTE_ORDER == BIG_ENDIAN);
    if (header_size < sizeof(struct btf_header) || (is_swapped && header_size != sizeof(struct btf_header)))
        return false;
    if (types_start % 4 || types_start + types_size > strings_start || strings_start + strings_size > raw.size)
        return false;
    parts->types = (struct bytes){raw.data + types_start, types_size};
    parts->strings = (struct bytes){raw.data + strings_start, strings_size};
    return !strings_size || !parts->strings.data[strings_size - 1];
}

// A record is a struct btf_type, and then some items. Each letter stands for a 32-bit word: `n` is a name, `t` a type,
// and `-` a plain number.
static const struct shape {
    const char *last_word, *item;
    bool has_many; // as many items as the record says, and not one
} shapes[] = {
    [BTF_KIND_INT] = {"-", "-"},
    [BTF_KIND_PTR] = {"t", ""},
    [BTF_KIND_ARRAY] = {"-", "tt-"},
    [BTF_KIND_STRUCT] = {"-", "nt-", true},
    [BTF_KIND_UNION] = {"-", "nt-", true},
    [BTF_KIND_ENUM] = {"-", "n-", true},
    [BTF_KIND_FWD] = {"-", ""},
    [BTF_KIND_TYPEDEF] = {"t", ""},
    [BTF_KIND_VOLATILE] = {"t", ""},
    [BTF_KIND_CONST] = {"t", ""},
    [BTF_KIND_RESTRICT] = {"t", ""},
    [BTF_KIND_FUNC] = {"t", ""},
    [BTF_KIND_FUNC_PROTO] = {"t", "nt", true},
    [BTF_KIND_VAR] = {"t", "-"},
    [BTF_KIND_DATASEC] = {"-", "t--", true},
    [BTF_KIND_FLOAT] = {"-", ""},
    [BTF_KIND_DECL_TAG] = {"t", "-"},
    [BTF_KIND_TYPE_TAG] = {"t", ""},
    [BTF_KIND_ENUM64] = {"-", "n--", true},
};

struct checker {
    struct cursor cursor;
    struct bytes base_strings, strings;
    uint32_t last_word, highest_reference;
    VECTOR(uint8_t) kinds;       // of its own types
    VECTOR(uint32_t) prototypes; // what its functions refer to
};

static bool starts_a_name(const struct checker *checker, uint64_t offset)
{
    struct bytes strings = checker->base_strings;
    if (offset >= strings.size) {
        offset -= strings.size;
        strings = checker->strings;
    }
    return offset < strings.size && (!offset || !strings.data[offset - 1]);
}

static bool check_words(struct checker *checker, const char *letters)
{
    for (; *letters; letters++) {
        uint32_t word = cursor_u32(&checker->cursor);
        if (*letters == 'n' && !starts_a_name(checker, word))
            return false;
        if (*letters == 't' && word > checker->highest_reference)
            checker->highest_reference = word;
        checker->last_word = word;
    }
    return !checker->cursor.overrun;
}

static bool check_record(struct checker *checker)
{
    if (!check_words(checker, "n-"))
        return false;
    struct btf_type record = {.info = checker->last_word};
    unsigned kind = btf_kind(&record);
    if (!kind || kind >= LENGTH(shapes) || !check_words(checker, shapes[kind].last_word))
        return false;
    if (kind == BTF_KIND_FUNC && !vector_push(&checker->prototypes, checker->last_word))
        return false;
    for (unsigned count = shapes[kind].has_many ? btf_vlen(&record) : 1; count; count--)
        if (!check_words(checker, shapes[kind].item))
            return false;
    return vector_push(&checker->kinds, kind);
}

static bool check_records(struct checker *checker, const struct btf *base)
{
    uint32_t first_id = base ? btf__type_cnt(base) : 1;
    while (cursor_left(&checker->cursor))
        if (!check_record(checker))
            return false;
    if (checker->highest_reference >= first_id + checker->kinds.count)
        return false;
    vector_each (id, &checker->prototypes) {
        bool is_own = *id >= first_id;
        if (is_own ? checker->kinds.items[*id - first_id] != BTF_KIND_FUNC_PROTO
                   : !base || !btf_is_func_proto(btf__type_by_id(base, *id)))
            return false;
    }
    return true;
}

bool btf_is_sound(struct bytes raw, const struct btf *base, struct bytes raw_base)
{
    struct parts own, of_base = {0};
    if (!split_into_parts(raw, &own))
        return false;
    if (base && (!split_into_parts(raw_base, &of_base) || of_base.big_endian != own.big_endian))
        return false;
    if (!base && (!own.strings.size || own.strings.data[0]))
        return false;
    struct checker checker = {cursor_over(own.types, own.big_endian), of_base.strings, own.strings};
    bool is_sound = check_records(&checker, base);
    vector_free(&checker.kinds);
    vector_free(&checker.prototypes);
    return is_sound;
}
