#include "btf/records.h"

#include "binary/elf_writer.h"
#include "btf/check.h"

#include <errno.h>
#include <pthread.h>

// The pieces that are open and not split. A kernel's takes 8 MB, and a recording may have hundreds of its modules.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct records *bases;

// 0 for a record that is never looked up.
static enum name_space space_of(const struct btf_type *record)
{
    switch (btf_kind(record)) {
    case BTF_KIND_STRUCT:
    case BTF_KIND_UNION: return NAMES_OF_STRUCTS;
    case BTF_KIND_FUNC: return NAMES_OF_FUNCTIONS;
    case BTF_KIND_VAR: return NAMES_OF_VARIABLES;
    case BTF_KIND_INT: return NAMES_OF_INTEGERS;
    default: return 0;
    }
}

static bool index_names(struct records *records)
{
    records->namesakes = memory_zeroed(records->end_id - records->first_id + 1, sizeof *records->namesakes);
    if (!records->namesakes)
        return false;
    for (uint32_t id = records->first_id; id < records->end_id; id++) {
        const struct btf_type *record = record_at(records, id);
        if (!space_of(record) || !record->name_off)
            continue;
        uint64_t key = hash_text(name_at(records, record->name_off), space_of(record));
        struct named_record *entry = map_put(&records->names, &key);
        if (!entry)
            return false;
        records->namesakes[id - records->first_id] = entry->id;
        entry->id = id;
    }
    return true;
}

static uint32_t without_typedefs(const struct records *records, uint32_t id)
{
    enum { MOST_TYPEDEFS = 16 };
    for (unsigned i = 0; i < MOST_TYPEDEFS; i++) {
        const struct btf_type *record = record_at(records, id);
        if (!btf_is_typedef(record) && !btf_is_mod(record))
            break;
        id = record->type;
    }
    return id;
}

static bool index_nesting(struct records *records)
{
    for (uint32_t id = records->first_id; id < records->end_id; id++) {
        const struct btf_type *outer = record_at(records, id);
        for (unsigned i = 0; btf_is_composite(outer) && i < btf_vlen(outer); i++) {
            uint32_t inner = without_typedefs(records, btf_members(outer)[i].type);
            if (btf_is_composite(record_at(records, inner)) &&
                !vector_push(&records->nested, (struct nested_record){inner, id, btf_member_bit_offset(outer, i) / 8}))
                return false;
        }
    }
    return vector_sort_by(&records->nested, inner);
}

static void free_records(struct records *records)
{
    btf__free(records->btf);
    map_free(&records->names);
    free(records->namesakes);
    vector_free(&records->nested);
    free(records);
}

// Takes over `btf`, which libbpf has just given.
static struct records *records_of(struct btf *btf, struct records *base)
{
    if (!btf && errno == ENOMEM)
        memory_note_failure();
    struct records *records = btf ? memory_zeroed(1, sizeof *records) : NULL;
    if (!records) {
        btf__free(btf);
        return NULL;
    }
    *records = (struct records){btf, base, .first_id = base ? base->end_id : 1, .end_id = btf__type_cnt(btf)};
    if (index_names(records) && index_nesting(records))
        return records;
    free_records(records);
    return NULL;
}

static struct records *find_or_parse(struct bytes raw, uint64_t hash)
{
    for (struct records *records = bases; records; records = records->next)
        if (records->hash == hash)
            return records;
    struct records *records = btf_is_sound(raw, NULL, raw) ? records_of(btf__new(raw.data, raw.size), NULL) : NULL;
    if (records) {
        records->hash = hash;
        records->next = bases;
        bases = records;
    }
    return records;
}

static struct records *open_base(struct bytes raw)
{
    uint64_t hash = hash_bytes(raw.data, raw.size, 0);
    pthread_mutex_lock(&lock);
    struct records *records = find_or_parse(raw, hash);
    if (records)
        records->users++;
    pthread_mutex_unlock(&lock);
    return records;
}

static void close_base(struct records *records)
{
    pthread_mutex_lock(&lock);
    if (!--records->users) {
        struct records **link = &bases;
        while (*link != records)
            link = &(*link)->next;
        *link = records->next;
        free_records(records);
    }
    pthread_mutex_unlock(&lock);
}

// libbpf before 1.4 takes split BTF only from a file.
static struct records *open_split(struct bytes raw, struct records *base, const struct image *owner)
{
    struct memory_file file;
    written_pieces pieces = {&(struct written_piece){".BTF", raw}, 1};
    struct records *records = NULL;
    if (memory_file_write(&file, &pieces, owner))
        records = records_of(btf__parse_elf_split(file.path, base->btf), base);
    memory_file_close(&file);
    return records;
}

struct records *records_open(struct bytes raw, struct bytes raw_base, const struct image *owner)
{
    if (!raw_base.size)
        return open_base(raw);
    struct records *base = open_base(raw_base);
    if (!base)
        return NULL;
    struct records *records = btf_is_sound(raw, base->btf, raw_base) ? open_split(raw, base, owner) : NULL;
    if (!records)
        close_base(base);
    return records;
}

void records_close(struct records *records)
{
    if (!records)
        return;
    struct records *base = records->base;
    if (base)
        free_records(records);
    close_base(base ? base : records);
}

uint32_t records_find(const struct records *records, enum name_space space, const char *name)
{
    uint64_t key = hash_text(name, space);
    for (; records && name; records = records->base) {
        const struct named_record *entry = map_get(&records->names, &key);
        if (entry)
            return entry->id;
    }
    return 0;
}

uint32_t records_namesake(const struct records *records, uint32_t id)
{
    if (id < records->first_id)
        records = records->base;
    return records->namesakes[id - records->first_id];
}
