// The names of types, in the syntax of C declarations.
#include "types/spelling.h"

#include "btf/reader.h"

struct btf_speller {
    struct type_store *store;
    struct text *name;
    unsigned skipped_dimensions;
    bool keeps_typedefs; // and qualifiers
};

static void spell(struct btf_speller speller, uint32_t id, const char *declarator, unsigned depth);

static void add_parameters(struct btf_speller speller, const struct btf_type *prototype, struct text *declarator,
                           unsigned depth)
{
    const struct btf_param *parameters = btf_params(prototype);
    speller.name = declarator;
    text_add(declarator, "(");
    for (unsigned i = 0; i < btf_vlen(prototype) && parameters[i].type && declarator->count < LONGEST_TYPE_NAME; i++) {
        text_add(declarator, i ? ", " : "");
        spell(speller, parameters[i].type, "", depth + MOST_NESTING / 4);
    }
    text_add(declarator, ")");
}

static const char *keyword_of(const struct btf_type *record)
{
    if (btf_is_union(record) || (btf_is_fwd(record) && btf_kflag(record)))
        return "union ";
    if (btf_is_struct(record) || btf_is_fwd(record))
        return "struct ";
    return btf_is_any_enum(record) ? "enum " : "";
}

static void spell_named(struct btf_speller speller, uint32_t id, const char *declarator)
{
    const struct records *records = btf_records(speller.store);
    const struct btf_type *record = record_at(records, id);
    const char *name = id ? name_at(records, record->name_off) : "void";
    text_add(speller.name, keyword_of(record));
    text_add(speller.name, name ? usual_spelling(name) : "{...}");
    text_add(speller.name, *declarator && *declarator != '[' ? " " : "");
    text_add(speller.name, declarator);
}

// Whether a typedef gives way to the type that it stands for.
static bool is_hidden(struct btf_speller speller, uint32_t id)
{
    const struct type *type = btf_type_of(speller.store, id);
    bool names_struct = type->origin && record_origin_of(type)->named_id == id;
    return !names_struct && (!speller.keeps_typedefs || speller.skipped_dimensions);
}

static void add_const(struct btf_speller speller, uint32_t id)
{
    bool is_of_pointer = innermost_element(btf_type_of(speller.store, id))->kind == TYPE_POINTER;
    if (speller.keeps_typedefs && !is_of_pointer && !ends_with(text_string(speller.name), "const "))
        text_add(speller.name, "const ");
}

// `declarator` is what surrounds the place of the variable's name so far, such as `*[4]`.
static void spell(struct btf_speller speller, uint32_t id, const char *declarator, unsigned depth)
{
    LOCAL_TEXT(outer);
    const struct btf_type *record = record_at(btf_records(speller.store), id);
    uint32_t inner = record->type;
    bool is_transparent = btf_is_mod(record) || (btf_is_typedef(record) && is_hidden(speller, id));
    bool has_suffix = btf_is_array(record) || btf_is_func_proto(record);
    if (depth >= MOST_NESTING || !(is_transparent || has_suffix || btf_is_ptr(record))) {
        spell_named(speller, id, declarator);
        return;
    }
    text_add(&outer, btf_is_ptr(record) ? "*" : "");
    text_format(&outer, has_suffix && *declarator == '*' ? "(%s)" : "%s", declarator);
    if (btf_is_const(record))
        add_const(speller, id);
    if (btf_is_func_proto(record))
        add_parameters(speller, record, &outer, depth);
    if (btf_is_array(record)) {
        inner = btf_array(record)->type;
        if (speller.skipped_dimensions)
            speller.skipped_dimensions--;
        else
            text_format(&outer, btf_type_of(speller.store, id)->count ? "[%u]" : "[]", btf_array(record)->nelems);
    }
    spell(speller, inner, text_string(&outer), depth + 1);
}

void btf_spell(struct type *type, struct text *name)
{
    LOCAL_TEXT(declarator);
    for (; type->origin && !record_origin_of(type)->id && type->element; type = type->element)
        text_add(&declarator, type->kind == TYPE_POINTER ? "*" : "");
    uint32_t id = type->origin ? record_origin_of(type)->named_id : 0;
    spell((struct btf_speller){type->store, name}, id, text_string(&declarator), 0);
}

void btf_spell_member(struct type *parent, const struct member *member, unsigned indexes, struct text *name)
{
    const struct btf_member *entry = member->origin;
    spell((struct btf_speller){parent->store, name, indexes, true}, entry->type, "", 0);
}
