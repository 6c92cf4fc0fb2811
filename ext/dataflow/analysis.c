#include "dataflow/analysis_state.h"
#include "dataflow/verdicts.h"
#include "dwarf/statics.h"

static const char *const reason_names[REASON_COUNT] = {
    [REASON_NO_ACCESS] = "no memory access",
    [REASON_NOT_DECODED] = "instruction not decoded",
    [REASON_NO_DEBUG_INFO] = "no debug info",
    [REASON_REGISTER_SAVE] = "register save",
    [REASON_SPILL] = "spill",
    [REASON_CANARY] = "stack canary",
    [REASON_ADDRESS_TABLE] = "address table",
    [REASON_CONSTANT] = "constant",
    [REASON_UNNAMED_STACK] = "unnamed stack data",
    [REASON_UNNAMED_STATIC] = "unnamed static data",
    [REASON_UNTYPED] = "untyped pointer",
    [REASON_CONFLICT] = "conflicting types",
    [REASON_NO_MEMBER] = "no matching member",
    [REASON_TOO_COMPLEX] = "function not analysed",
};

struct analysis *analysis_create(struct binary *binary)
{
    struct analysis *analysis = memory_zeroed(1, sizeof *analysis);
    if (!analysis)
        return NULL;
    analysis->store.catalog.binary = binary;
    for (unsigned reason = 0; reason < REASON_COUNT; reason++)
        analysis->untyped[reason] = (struct typing)UNTYPED(reason_names[reason]);
    return analysis;
}

void analysis_free(struct analysis *analysis)
{
    if (!analysis)
        return;
    type_store_free(&analysis->store);
    map_free(&analysis->functions);
    map_free(&analysis->typings);
    map_free(&analysis->met_types);
    map_free(&analysis->data_typings);
    free(analysis);
}

// Spells the steps that the paths do not share as `{a|b.c}`.
static void spell_alternatives(const struct paths *paths, unsigned shared, struct text *field)
{
    text_add(field, field->count ? ".{" : "{");
    for (const struct path *path = paths->items; path < paths->items + paths->count; path++) {
        text_add(field, path == paths->items ? "" : "|");
        path_spell(path, shared, path->length, field);
    }
    text_add(field, paths->has_more ? "|...}" : "}");
}

// The offset and id of the member that steps `from` up to `to` lead to. Returns the last member, or NULL.
static struct member *follow_path(const struct path *path, unsigned from, unsigned to, struct type *type,
                                  struct typing *typing, unsigned *indexes)
{
    struct member *member = NULL;
    int64_t id = typing->type_id;
    for (const struct path_step *step = path->steps + from; step < path->steps + to; type = step++->type) {
        *indexes = step->member ? 0 : *indexes + 1;
        if (step->member) {
            member = step->member;
            typing->member_id = id = member_id_within(id, type, member);
        }
        int64_t index = step->index == UNKNOWN ? 0 : step->index;
        typing->type_offset += step->member ? step->member->offset : index * step->type->size;
    }
    return member;
}

static const struct typing *describe(struct analysis *analysis, const struct choice *choice)
{
    struct type_store *store = &analysis->store;
    struct paths paths;
    if (choice->reason || !paths_find(store, choice->view.type, &choice->probe, &paths))
        return &analysis->untyped[choice->reason ? choice->reason : REASON_NO_MEMBER];
    // An array variable is reported as its element type, with the index on the variable's name.
    const struct path *path = paths.items;
    struct type *type = choice->view.type;
    unsigned first = 0, shared = paths_shared_length(&paths), indexes = 0;
    while (first < shared && !path->steps[first].member)
        type = path->steps[first++].type;
    LOCAL_TEXT(text);
    struct typing typing = {
        .type = type_name(store, type), .type_id = type_id(store, type), .member_id = UNKNOWN, .type_size = type->size};
    if (choice->view.variable) {
        text_add(&text, choice->view.variable);
        path_spell(path, 0, first, &text);
        typing.variable = pool_printable(&store->pool, text_string(&text));
        text_truncate(&text, 0);
    }

    struct member *member = follow_path(path, first, shared, type, &typing, &indexes);
    const struct path_step *last = shared > first ? &path->steps[shared - 1] : NULL;
    path_spell(path, first, shared, &text);
    if (paths.count > 1) {
        spell_alternatives(&paths, shared, &text);
        typing.type_offset += last ? last->within : shared ? path->steps[shared - 1].within : choice->probe.offset;
        typing.field_size = choice->probe.size ? choice->probe.size : UNKNOWN;
    } else {
        typing.field_type = member ? declared_type_name(store, &member->die, indexes) : typing.type;
        typing.field_size = last ? last->type->size : type->size;
    }
    typing.field = text.count ? pool_printable(&store->pool, text.items) : NULL;
    if (is_aggregate(type))
        pointer_map_set(&analysis->met_types, typing.type_id, type);
    if (member)
        pointer_map_set(&analysis->met_types, typing.member_id, type);
    return arena_copy(&store->arena, &typing, sizeof typing);
}

struct function_verdicts {
    bool is_analysed;
    size_t count;
    struct verdict items[];
};

static struct function_verdicts *verdicts_of(struct analysis *analysis, uint64_t address, Dwarf_Die *function)
{
    struct function_verdicts *kept = pointer_map_get(&analysis->functions, die_key(function));
    if (kept)
        return kept;
    verdict_list verdicts AUTO_FREE = {0};
    bool is_analysed = function_verdicts(&analysis->store, address, &verdicts);
    size_t size = verdicts.count * sizeof *verdicts.items;
    if (!task_ok(analysis->store.catalog.task) || !(kept = arena_allocate(&analysis->store.arena, sizeof *kept + size)))
        return NULL;
    kept->is_analysed = is_analysed;
    vector_each (verdict, &verdicts)
        kept->items[kept->count++] = *verdict;
    pointer_map_set(&analysis->functions, die_key(function), kept);
    return kept;
}

// Also gives the size of the access in the probe, whatever the reason.
static struct choice choice_at(struct analysis *analysis, uint64_t address)
{
    struct binary *binary = analysis->store.catalog.binary;
    struct code code = binary_code(binary, address);
    struct instruction instruction;
    Dwarf_Die unit, function;
    if (!binary->arch->instructions || !binary->arch->instructions->decode(&code, &instruction))
        return (struct choice){.reason = REASON_NOT_DECODED};
    if (!instruction.access)
        return (struct choice){.reason = REASON_NO_ACCESS};
    struct choice choice = {.reason = REASON_NO_DEBUG_INFO};
    if (binary_unit_at(binary, address, &unit) && dwarf_srclang(&unit) != DW_LANG_Mips_Assembler &&
        binary_function_at(binary, address, &function)) {
        const struct function_verdicts *verdicts = verdicts_of(analysis, address, &function);
        size_t count = verdicts && verdicts->is_analysed ? vector_count_up_to(verdicts, address) : 0;
        bool is_found = count && verdicts->items[count - 1].address == address;
        choice = is_found ? verdicts->items[count - 1].choice : (struct choice){.reason = REASON_TOO_COMPLEX};
    }
    if (choice.reason && instruction.access_size != UNKNOWN)
        choice.probe.size = instruction.access_size;
    return choice;
}

const struct typing *analysis_type_at(struct analysis *analysis, uint64_t address, struct task *task)
{
    const struct typing *typing = pointer_map_get(&analysis->typings, address);
    if (typing)
        return typing;
    analysis->store.catalog.task = task;
    struct choice choice = choice_at(analysis, address);
    typing = describe(analysis, &choice);
    return task_ok(task) && pointer_map_set(&analysis->typings, address, typing) ? typing : NULL;
}

// Whether the variable has, at the data address, the member that the instruction accesses.
static bool agrees_with(struct analysis *owner, struct choice *by_data, const struct choice *by_code,
                        const struct typing *typing)
{
    struct type_store *store = &owner->store;
    struct paths paths;
    by_data->probe.enclosed = pointer_map_get(&owner->met_types, typing->type_id);
    if (!paths_find(store, by_data->view.type, &by_data->probe, &paths))
        return false;
    const struct path *path = paths.items;
    if (!has_members(&by_code->view))
        return path_end(path, by_data->view.type)->size == typing->type_size;
    for (unsigned i = 0; i <= path->length; i++) {
        struct choice inner = {.view = {.type = i ? path->steps[i - 1].type : by_data->view.type},
                               .probe = by_data->probe};
        inner.probe.offset = i ? path->steps[i - 1].within : by_data->probe.offset;
        if (!is_aggregate(inner.view.type) || type_id(store, inner.view.type) != typing->type_id)
            continue;
        const struct typing *found = describe(owner, &inner);
        bool is_indexed = typing->field && strstr(typing->field, "[]");
        return found && found->member_id == typing->member_id &&
               (is_indexed || found->type_offset == typing->type_offset);
    }
    return false;
}

static const struct typing *describe_with_data(struct analysis *analysis, uint64_t address, struct analysis *owner,
                                               uint64_t data_address, const struct typing *typing)
{
    struct choice by_code = choice_at(analysis, address);
    struct static_variable variable;
    if (by_code.reason && by_code.reason < REASON_UNNAMED_STATIC && by_code.reason != REASON_NO_DEBUG_INFO &&
        by_code.reason != REASON_CONSTANT)
        return typing;
    // The variable is most often one that the code's own unit knows, which spares reading the others.
    Dwarf_Die unit;
    bool has_unit = owner == analysis && binary_unit_at(owner->store.catalog.binary, address, &unit);
    if (!(has_unit && static_variable_at(&owner->store, &unit, REACH_OWN_UNIT, false, data_address, &variable)) &&
        !static_variable_at(&owner->store, NULL, REACH_ALL_UNITS, false, data_address, &variable))
        return typing;
    struct choice by_data = {.view = {.type = variable.type, .variable = variable.name, .is_object = true},
                             .probe = by_code.probe};
    by_data.probe.offset = (int64_t)(data_address - variable.address);
    by_data.probe.stride = 0;
    if (owner != analysis) // its types belong to the other analysis
        by_data.probe.pointee = by_data.probe.enclosed = NULL;
    if (!by_code.reason && !agrees_with(owner, &by_data, &by_code, typing))
        return typing;
    const struct typing *described = describe(owner, &by_data);
    return described && !described->type ? typing : described;
}

const struct typing *analysis_type_with_data(struct analysis *analysis, uint64_t address, struct analysis *data_owner,
                                             uint64_t data_address, struct task *task)
{
    __typeof__(analysis->data_typings.items->key) key = {address, (uintptr_t)data_owner, data_address};
    struct data_typing *entry = map_get(&analysis->data_typings, &key);
    if (entry)
        return entry->typing;
    const struct typing *typing = analysis_type_at(analysis, address, task);
    analysis->store.catalog.task = data_owner->store.catalog.task = task;
    if (typing)
        typing = describe_with_data(analysis, address, data_owner, data_address, typing);
    if (!task_ok(task) || !(entry = map_put(&analysis->data_typings, &key)))
        return NULL;
    return entry->typing = typing;
}
