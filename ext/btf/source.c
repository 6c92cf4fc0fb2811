#include "btf/source.h"

#include "btf/reader.h"

_Static_assert(offsetof(struct btf_source, operations) == 0, "btf_source_of converts one pointer to the other");

const struct records *btf_records(const struct type_store *store)
{
    struct btf_source *source = btf_source_of(store);
    if (!source->has_opened) {
        source->records = records_open(source->binary->btf, source->binary->base_btf, source->binary->image);
        source->has_opened = source->records || !memory_failed();
    }
    return source->records;
}

bool btf_is_readable(struct binary *binary)
{
    struct records *records =
        binary_has_btf(binary) ? records_open(binary->btf, binary->base_btf, binary->image) : NULL;
    bool is_readable = records;
    records_close(records);
    return is_readable;
}

static void free_source(struct type_source *operations)
{
    struct btf_source *source = (struct btf_source *)operations;
    records_close(source->records);
    vector_free(&source->variables);
    map_free(&source->function_names);
    free(source);
}

static void find_structs_with_bare_name(struct type_store *store, const char *bare_name, type_list *types)
{
    const struct records *records = btf_records(store);
    for (uint32_t id = records_find(records, NAMES_OF_STRUCTS, bare_name); id; id = records_namesake(records, id))
        (void)vector_push(types, btf_type_of(store, id));
}

// Those of a module's base are left to its kernel.
static void find_named_structs(struct type_store *store, const char *name, type_list *types)
{
    const struct records *records = btf_records(store);
    for (uint32_t id = records ? records->first_id : 0; records && id < records->end_id; id++) {
        const struct btf_type *record = record_at(records, id);
        const char *bare_name = name_at(records, record->name_off);
        if (!bare_name || !(btf_is_composite(record) || btf_is_typedef(record)))
            continue;
        // A backslash may stand for a byte that is not printable.
        if (name && !ends_with(name, bare_name) && !strchr(name, '\\'))
            continue;
        struct type *type = btf_type_of(store, id);
        if (is_aggregate(type) && record_origin_of(type)->named_id == id)
            (void)vector_push(types, type);
    }
}

void btf_embeddings_of(struct type *inner, embedding_list *embeddings)
{
    uint32_t id = record_origin_of(inner)->id;
    for (const struct records *records = btf_records(inner->store); records; records = records->base)
        for (size_t at = vector_count_up_to(&records->nested, inner, id);
             at-- && records->nested.items[at].inner == id;) {
            const struct nested_record *nested = &records->nested.items[at];
            (void)vector_push(embeddings, (struct embedding){btf_type_of(inner->store, nested->outer), nested->offset});
        }
}

static void read_no_template_arguments(struct type *type, type_list *arguments)
{
    (void)type, (void)arguments;
}

static int64_t state_no_alignment(struct type *type, const struct member *member)
{
    (void)type, (void)member;
    return 0;
}

static struct source_unit *find_no_unit(struct type_store *store, uint64_t address)
{
    (void)store, (void)address;
    return NULL;
}

// A name alone does not tell which of several functions is meant. Every function has a symbol, and so an address.
static struct type *find_no_function(struct type_store *store, struct source_unit *unit, const char *name)
{
    (void)store, (void)unit, (void)name;
    return NULL;
}

static void read_body(struct type_store *store, uint64_t address, struct function_body *body)
{
    body->declared = btf_function_at(store, address);
}

struct type_source *btf_source_create(struct binary *binary)
{
    struct btf_source *source = memory_zeroed(1, sizeof *source);
    if (!source)
        return NULL;
    source->binary = binary;
    source->operations = (struct type_source){
        .free = free_source,
        .read_target = btf_read_target,
        .read_members = btf_read_members,
        .read_template_arguments = read_no_template_arguments,
        .read_prototype = btf_read_prototype,
        .spell = btf_spell,
        .spell_member = btf_spell_member,
        .stated_alignment = state_no_alignment,
        .structs_with_bare_name = find_structs_with_bare_name,
        .named_structs = find_named_structs,
        .common_struct = btf_common_struct,
        .unit_at = find_no_unit,
        .function_at = btf_function_at,
        .function_named = find_no_function,
        .read_body = read_body,
        .variable_at = btf_variable_at,
        .variable_named = btf_variable_named,
    };
    return &source->operations;
}
