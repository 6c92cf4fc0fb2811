#include "dataflow/analysis.h"

#include "btf/source.h"
#include "dataflow/analysis_state.h"
#include "dataflow/study.h"
#include "dwarf/die.h"
#include "dwarf/source.h"
#include "types/classes.h"
#include "types/layout.h"

static const char *const reason_names[REASON_COUNT] = {
    [REASON_NO_ACCESS] = "no memory access",
    [REASON_NOT_DECODED] = "instruction not decoded",
    [REASON_NO_DEBUG_INFO] = "no debug info",
    [REASON_REGISTER_SAVE] = "register save",
    [REASON_SPILL] = "spill",
    [REASON_CANARY] = "stack canary",
    [REASON_NIL_CHECK] = "nil check",
    [REASON_ADDRESS_TABLE] = "address table",
    [REASON_CONSTANT] = "constant",
    [REASON_UNNAMED_STACK] = "unnamed stack data",
    [REASON_UNNAMED_STATIC] = "unnamed static data",
    [REASON_UNTYPED] = "untyped pointer",
    [REASON_CONFLICT] = "conflicting types",
    [REASON_NO_MEMBER] = "no matching member",
    [REASON_TOO_COMPLEX] = "function not analysed",
};

struct analysis *analysis_create_with(struct debug_info *info, struct type_source *source)
{
    static uint64_t last_number;
    struct analysis *analysis = memory_zeroed(1, sizeof *analysis);
    if (!analysis)
        return NULL;
    analysis->binary = info->binary;
    analysis->debug_info = info;
    analysis->number = __atomic_add_fetch(&last_number, 1, __ATOMIC_RELAXED);
    type_store_init(&analysis->store, source, info->binary->big_endian);
    for (unsigned reason = 0; reason < REASON_COUNT; reason++)
        analysis->untyped[reason] = (struct typing)UNTYPED(reason_names[reason]);
    return analysis;
}

// Whether the compiler was told to leave most types and locations out. A kernel's first units may be assembly.
static bool has_reduced_dwarf(struct debug_info *info)
{
    enum { MOST_UNITS = 32 };
    Dwarf_CU *position = NULL;
    Dwarf_Die unit;
    for (unsigned i = 0; i < MOST_UNITS && debug_info_next_unit(info, &position, &unit); i++)
        if (die_is_in_c(&unit))
            return strstr(die_producer(&unit), " -femit-struct-debug") || strstr(die_producer(&unit), " -g1");
    return false;
}

static bool prefers_btf(struct debug_info *info)
{
    struct binary *binary = info->binary;
    return binary_has_btf(binary) &&
           (!binary_has_dwarf(binary) || (has_reduced_dwarf(info) && btf_is_readable(binary)));
}

static struct analysis *create_with_own_source(struct debug_info *info, bool reads_btf, struct type_source *first)
{
    struct type_source *source = reads_btf ? btf_source_create(info->binary) : dwarf_source_create(info, first);
    if (!source)
        return NULL;
    struct analysis *analysis = analysis_create_with(info, source);
    if (analysis)
        analysis->reads_btf = reads_btf;
    else
        source->free(source);
    return analysis;
}

struct analysis *analysis_create(struct binary *binary)
{
    struct debug_info *info = binary_debug_info(binary, 0);
    return info ? create_with_own_source(info, prefers_btf(info), NULL) : NULL;
}

struct analysis *analysis_create_beside(const struct analysis *first, unsigned reader)
{
    struct debug_info *info = binary_debug_info(first->binary, reader);
    struct analysis *analysis = info ? create_with_own_source(info, first->reads_btf, first->store.source) : NULL;
    if (analysis)
        analysis->keeps_lineages = first->keeps_lineages;
    return analysis;
}

void analysis_free(struct analysis *analysis)
{
    if (!analysis)
        return;
    if (!analysis->is_borrower)
        analysis->store.source->free(analysis->store.source);
    type_store_free(&analysis->store);
    map_free(&analysis->functions);
    map_free(&analysis->typings);
    map_free(&analysis->met_types);
    map_free(&analysis->data_typings);
    free(analysis);
}

bool analysis_named_types(struct analysis *analysis, const char *name, type_list *types, struct task *task)
{
    return layout_named_types(&analysis->store, name, types, task);
}

struct type *analysis_met_type(struct analysis *analysis, int64_t id)
{
    return pointer_map_get(&analysis->met_types, id);
}

static const struct typing *describe(struct analysis *analysis, const struct choice *choice)
{
    struct typing typing;
    if (choice->reason && choice->may_borrow) {
        typing = analysis->untyped[choice->reason];
        typing.may_borrow = true;
        return arena_copy(&analysis->store.arena, &typing, sizeof typing);
    }
    if (choice->reason)
        return &analysis->untyped[choice->reason];
    if (!typing_describe(&analysis->store, choice->view.type, choice->view.variable, &choice->probe, &typing))
        return &analysis->untyped[REASON_NO_MEMBER];
    // A type that is not all there has other members where a lender completes it.
    bool is_complete = !type_lacks_definition(typing.model);
    typing.may_borrow = choice->may_borrow || !is_complete;
    if (typing.member_id != UNKNOWN && typing.model->bare_name && is_complete) {
        pointer_map_set(&analysis->met_types, typing.type_id, typing.model);
        pointer_map_set(&analysis->met_types, typing.member_id, typing.model);
    }
    return arena_copy(&analysis->store.arena, &typing, sizeof typing);
}

// Also gives the size of the access in the probe, whatever the reason.
static struct choice choice_at(struct analysis *analysis, uint64_t address)
{
    struct binary *binary = analysis->binary;
    struct code code = binary_code(binary, address);
    struct instruction instruction;
    if (!binary->arch->instructions || !binary->arch->instructions->decode(&code, &instruction))
        return (struct choice){.reason = REASON_NOT_DECODED};
    if (!instruction.access)
        return (struct choice){.reason = REASON_NO_ACCESS};
    struct choice choice = {.reason = REASON_NO_DEBUG_INFO};
    const struct study *study = analysis_study(analysis, address, STUDY_IF_DESCRIBED);
    if (study) {
        size_t count = vector_count_up_to(&study->verdicts, address, address);
        bool is_found = count && study->verdicts.items[count - 1].address == address;
        choice = is_found ? *study->verdicts.items[count - 1].choice : (struct choice){.reason = REASON_TOO_COMPLEX};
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
    analysis_store(analysis, task);
    struct choice choice = choice_at(analysis, address);
    typing = describe(analysis, &choice);
    return task_ok(task) && pointer_map_set(&analysis->typings, address, typing) ? typing : NULL;
}

// Whether the variable has, at the data address, the member that the instruction accesses.
static bool agrees_with(struct analysis *owner, struct choice *by_data, const struct choice *by_code,
                        const struct typing *typing)
{
    struct paths paths;
    by_data->probe.enclosed = is_aggregate(typing->model) ? typing->model : NULL;
    if (!paths_find(by_data->view.type, &by_data->probe, &paths))
        return false;
    const struct path *path = paths.items;
    if (!has_members(&by_code->view))
        return path_end(path, by_data->view.type)->size == typing->type_size;
    for (unsigned i = 0; i <= path->length; i++) {
        struct type *inner = i ? path->steps[i - 1].type : by_data->view.type;
        if (!is_aggregate(inner) || type_id(inner) != typing->type_id)
            continue;
        struct probe probe = by_data->probe;
        probe.offset = i ? path->steps[i - 1].within : by_data->probe.offset;
        struct typing found;
        return typing_describe(&owner->store, inner, NULL, &probe, &found) && found.member_id == typing->member_id &&
               (typing->has_unknown_index || found.type_offset == typing->type_offset);
    }
    return false;
}

// False where the instruction is known to access no variable of the program, whatever its data address says.
static bool may_access_variable(enum reason reason)
{
    switch (reason) {
    case REASON_NO_ACCESS:
    case REASON_NOT_DECODED:
    case REASON_REGISTER_SAVE:
    case REASON_SPILL:
    case REASON_CANARY:
    case REASON_NIL_CHECK:
    case REASON_ADDRESS_TABLE:
    case REASON_UNNAMED_STACK: return false;
    default: return true;
    }
}

// The variable is most often one that the code's own unit knows, which spares reading the others.
static bool find_variable(struct analysis *analysis, uint64_t address, struct analysis *owner, uint64_t data_address,
                          struct static_variable *variable)
{
    struct type_store *store = &owner->store;
    struct source_unit *unit = owner->binary == analysis->binary ? store->source->unit_at(store, address) : NULL;
    if (unit && store->source->variable_at(store, unit, REACH_OWN_UNIT, false, data_address, variable))
        return true;
    return store->source->variable_at(store, NULL, REACH_ALL_UNITS, false, data_address, variable);
}

// NULL if the data address adds nothing to `typing`, the instruction's own.
static const struct typing *describe_with_data(struct analysis *analysis, uint64_t address, struct analysis *owner,
                                               uint64_t data_address, const struct typing *typing)
{
    struct choice by_code = choice_at(analysis, address);
    struct static_variable variable;
    if (!may_access_variable(by_code.reason) || !find_variable(analysis, address, owner, data_address, &variable))
        return NULL;
    struct choice by_data = {.view = {.type = variable.type, .variable = variable.name, .is_object = true},
                             .probe = by_code.probe};
    by_data.probe.offset = (int64_t)(data_address - variable.address);
    by_data.probe.stride = 0;
    by_data.probe.is_global = true;
    if (typing->type && !agrees_with(owner, &by_data, &by_code, typing))
        return NULL;
    const struct typing *described = describe(owner, &by_data);
    return described && described->type ? described : NULL;
}

const struct typing *analysis_type_with_data(struct analysis *analysis, uint64_t address, struct analysis *data_owner,
                                             uint64_t data_address, struct task *task)
{
    const struct typing *own = analysis_type_at(analysis, address, task);
    if (!own)
        return NULL;
    struct data_typing_key key = {analysis->number, address, data_address};
    struct data_typing *entry = map_get(&data_owner->data_typings, &key);
    if (!entry) {
        analysis_store(analysis, task);
        analysis_store(data_owner, task);
        const struct typing *typing = describe_with_data(analysis, address, data_owner, data_address, own);
        entry = task_ok(task) ? map_put(&data_owner->data_typings, &key) : NULL;
        if (!entry)
            return NULL;
        entry->typing = typing;
    }
    return entry->typing ? entry->typing : own;
}
