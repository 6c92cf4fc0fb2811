// The names of types, in the syntax of C declarations.
#include "types/spelling.h"

#include "dwarf/reader.h"

#include <inttypes.h>

// An entry that has children, by the `addr` of its own and of what follows them.
struct scope_extent {
    uint64_t start, end;
};

// Those directly within a unit or a scope, in file order.
struct unit_scopes {
    size_t count;
    struct scope_extent items[];
};

static const struct unit_scopes *scopes_within(struct type_store *store, Dwarf_Die *parent)
{
    struct unit_scopes *list = pointer_map_get(&source_of(store)->scopes, die_key(parent));
    if (list)
        return list;
    LOCAL_VECTOR(struct scope_extent, children);
    die_each_child (child, parent) {
        if (children.count && vector_last(&children)->end == UINT64_MAX)
            vector_last(&children)->end = die_key(&child);
        if (dwarf_haschildren(&child) > 0)
            (void)vector_push(&children, (struct scope_extent){die_key(&child), UINT64_MAX});
    }
    list = arena_allocate(&source_of(store)->arena, sizeof *list + children.count * sizeof *children.items);
    if (!list)
        return NULL;
    vector_each (child, &children)
        list->items[list->count++] = *child;
    pointer_map_set(&source_of(store)->scopes, die_key(parent), list);
    return list;
}

// Moves `scope` to its child that has `die` somewhere within it. False if `die` is itself a child.
static bool enter_scope_around(struct type_store *store, const Dwarf_Die *die, Dwarf_Die *scope)
{
    const struct unit_scopes *list = scopes_within(store, scope);
    size_t count = list ? vector_count_up_to(list, start, die_key(die) - 1) : 0;
    if (!count || die_key(die) >= list->items[count - 1].end)
        return false;
    uint64_t distance = list->items[count - 1].start - die_key(scope);
    *scope = (Dwarf_Die){.addr = (char *)scope->addr + distance, .cu = scope->cu};
    return true;
}

// libdw cannot go from an entry to its parent, so this goes down from the unit by offsets.
static void add_scopes(struct type_store *store, Dwarf_Die die, struct text *name, unsigned depth)
{
    Dwarf_Die scope;
    Dwarf_Attribute attribute;
    dwarf_formref_die(dwarf_attr(&die, DW_AT_specification, &attribute), &die);
    if (die_is_in_c(&die) || !dwarf_diecu(&die, &scope, NULL, NULL))
        return;
    for (size_t start = name->count; depth < MOST_NESTING && name->count < LONGEST_TYPE_NAME; depth++) {
        if (!enter_scope_around(store, &die, &scope))
            return;
        if (dwarf_hasattr(&scope, DW_AT_specification)) {
            text_truncate(name, start);
            add_scopes(store, scope, name, depth + MOST_NESTING / 4);
        }
        Dwarf_Die named = scope;
        die_reference(&scope, DW_AT_signature, &named);
        const char *part = dwarf_diename(&named);
        if (part || dwarf_tag(&scope) == DW_TAG_namespace)
            text_format(name, "%s::", part ? part : "(anonymous namespace)");
    }
}

static const char *keyword_of(int tag)
{
    switch (tag) {
    case DW_TAG_structure_type: return "struct ";
    case DW_TAG_class_type: return "class ";
    case DW_TAG_variant_part:
    case DW_TAG_union_type: return "union ";
    case DW_TAG_enumeration_type: return "enum ";
    default: return "";
    }
}

struct speller {
    struct type_store *store;
    struct text *name;
    unsigned skipped_dimensions;
    bool keeps_typedefs; // and qualifiers
};

static void spell(struct speller speller, Dwarf_Die *die, const char *declarator, unsigned depth);

static void spell_target(struct speller speller, Dwarf_Die *die, const char *declarator, unsigned depth)
{
    Dwarf_Die target;
    spell(speller, die_reference(die, DW_AT_type, &target) ? &target : NULL, declarator, depth + 1);
}

static void add_parameters(struct speller speller, Dwarf_Die *function, struct text *declarator, unsigned depth)
{
    const char *separator = "";
    speller.name = declarator;
    text_add(declarator, "(");
    die_each_child (child, function) {
        if (dwarf_tag(&child) != DW_TAG_formal_parameter || declarator->count > LONGEST_TYPE_NAME)
            continue;
        text_add(declarator, separator);
        spell_target(speller, &child, "", depth + MOST_NESTING / 4);
        separator = ", ";
    }
    text_add(declarator, ")");
}

static void add_dimensions(struct speller *speller, Dwarf_Die *array, struct text *declarator)
{
    struct type *type = type_from_die(speller->store, array);
    for (; type->kind == TYPE_ARRAY && origin_of(type)->die.addr == array->addr; type = type->element) {
        if (speller->skipped_dimensions)
            speller->skipped_dimensions--;
        else
            text_format(declarator, type->count ? "[%" PRId64 "]" : "[]", type->count);
    }
}

static void spell_named(struct speller speller, Dwarf_Die *die, const char *declarator)
{
    const char *name = die ? dwarf_diename(die) : "void";
    if (die) {
        text_add(speller.name, keyword_of(dwarf_tag(die)));
        if (dwarf_tag(die) != DW_TAG_base_type)
            add_scopes(speller.store, *die, speller.name, 0);
    }
    text_format(speller.name, "%s%s%s", name ? usual_spelling(name) : "{...}",
                *declarator && *declarator != '[' ? " " : "", declarator);
}

// `declarator` is what surrounds the place of the variable's name so far, such as `*[4]`.
static void spell(struct speller speller, Dwarf_Die *die, const char *declarator, unsigned depth)
{
    LOCAL_TEXT(outer);
    Dwarf_Die definition;
    if (die && dwarf_hasattr(die, DW_AT_signature) && die_reference(die, DW_AT_signature, &definition))
        die = &definition;
    int tag = die && depth < MOST_NESTING ? dwarf_tag(die) : 0;
    struct type *type = tag ? type_from_die(speller.store, die) : NULL;
    bool is_qualifier = tag == DW_TAG_const_type || tag == DW_TAG_volatile_type || tag == DW_TAG_restrict_type ||
                        tag == DW_TAG_atomic_type;
    bool names_struct = tag == DW_TAG_typedef && type->origin && origin_of(type)->named_die.addr == die->addr;
    bool hides_typedef =
        tag == DW_TAG_typedef && !names_struct && (!speller.keeps_typedefs || speller.skipped_dimensions);
    if (is_qualifier || hides_typedef) {
        if (tag == DW_TAG_const_type && speller.keeps_typedefs && innermost_element(type)->kind != TYPE_POINTER &&
            !ends_with(text_string(speller.name), "const "))
            text_add(speller.name, "const ");
        text_add(&outer, declarator);
    } else if (type && tag != DW_TAG_typedef && type->kind == TYPE_POINTER && !type->bare_name) {
        text_format(&outer, "%s%s",
                    tag == DW_TAG_pointer_type     ? "*"
                    : tag == DW_TAG_reference_type ? "&"
                                                   : "&&",
                    declarator);
    } else if (tag == DW_TAG_array_type || tag == DW_TAG_subroutine_type) {
        text_format(&outer, *declarator == '*' || *declarator == '&' ? "(%s)" : "%s", declarator);
        if (tag == DW_TAG_array_type)
            add_dimensions(&speller, die, &outer);
        else
            add_parameters(speller, die, &outer, depth);
    } else {
        spell_named(speller, die, declarator);
        return;
    }
    spell_target(speller, die, text_string(&outer), depth);
}

void spell_type(struct type *type, struct text *name)
{
    struct type_origin *origin = origin_of(type);
    spell((struct speller){type->store, name, origin->dimension, false}, &origin->named_die, "", 0);
}

void spell_member_type(struct type *parent, const struct member *member, unsigned indexes, struct text *name)
{
    if (dwarf_tag(member->origin) == DW_TAG_variant_part)
        text_add(name, type_name(member->type));
    else
        spell_target((struct speller){parent->store, name, indexes, true}, member->origin, "", 0);
}
