// What a function's arguments point to, where no variable says so. As a rule its prototype tells. But the compiler
// drops and replaces the parameters of a clone, and static functions that share a name have no prototype of their own.
// Those get only what their callers are seen to pass.
#include "dataflow/analysis_state.h"
#include "dataflow/views.h"

enum {
    MOST_CALLERS = 2,
    CALLER_REACH = 1 << 16, // in bytes; such a function is static, so its callers come from the same file
    MOST_ARGUMENTS = MEMBER_SIZE(struct abi, arguments),
};

static void add_parameter(struct function *function, unsigned argument, struct type *target)
{
    struct value value = value_on_entry(function, function->abi->arguments[argument]);
    if (target->kind != TYPE_VOID)
        function_add_fact(function, value.node,
                          (struct fact){.type = target,
                                        .first = function->entry_step,
                                        .end = function->entry_step,
                                        .is_parameter = true,
                                        .is_own_parameter = true});
}

// Where instructions vary in length, this finds the distance that ends one. The caller's analysis then confirms it.
static bool may_branch_to(const struct function *function, struct code code, uint64_t entry)
{
    const struct instruction_set *instructions = function->binary->arch->instructions;
    struct instruction instruction;
    if (!instructions->width)
        return code.address + 4 + sign_extend(load_u32(code.bytes.data, code.big_endian), 32) == entry;
    return instructions->decode(&code, &instruction) && instruction.branch_kind &&
           is_entry_of(entry, instruction.branch_target);
}

struct callers {
    unsigned count;
    uint64_t addresses[MOST_CALLERS];
};

static void add_caller(const struct function *function, uint64_t address, uint64_t entry, struct callers *callers)
{
    const struct symbol *symbol = symbol_table_at(binary_symbols(function->binary), address);
    if (!symbol || symbol->address == entry)
        return;
    for (unsigned i = 0; i < callers->count; i++)
        if (callers->addresses[i] == symbol->address)
            return;
    callers->addresses[callers->count++] = symbol->address;
}

// Compilers put a function before most of its callers, so the search goes forwards first.
static void find_callers(const struct function *function, uint64_t entry, struct callers *callers)
{
    const struct section *section = image_section_around(function->binary->image, entry);
    unsigned stride = function->binary->arch->instructions->width;
    stride += !stride;
    uint64_t before = section ? entry - section->address : 0;
    if (before > CALLER_REACH)
        before = CALLER_REACH;
    const struct address_range ranges[] = {{entry, entry + CALLER_REACH}, {entry - before, entry}};
    for (size_t i = 0; i < LENGTH(ranges); i++) {
        struct code code = binary_code(function->binary, ranges[i].low);
        while (code.address < ranges[i].high && code.bytes.size >= 4 && callers->count < MOST_CALLERS) {
            if (may_branch_to(function, code, entry))
                add_caller(function, code.address, entry, callers);
            code.bytes = (struct bytes){code.bytes.data + stride, code.bytes.size - stride};
            code.address += stride;
        }
    }
}

// The outermost type that starts where a value points, or NULL.
static struct type *type_starting_at(struct function *function, struct value value, uint32_t step)
{
    struct choice choice = choose_view(function, value, step, (struct probe){0});
    struct paths paths;
    if (choice.reason || choice.view.rank == RANK_ELSEWHERE || !paths_find(choice.view.type, &choice.probe, &paths))
        return NULL;
    if (!choice.probe.offset && choice.view.type->kind != TYPE_ARRAY)
        return choice.view.type;
    for (unsigned i = 0; i < paths_shared_length(&paths); i++) {
        const struct path_step *inner = &paths.items->steps[i];
        if (!inner->within && inner->type->kind != TYPE_ARRAY && (!inner->member || inner->member->name))
            return inner->type;
    }
    return NULL;
}

static bool starts_with_type(struct type *outer, struct type *inner)
{
    struct paths paths;
    return paths_find(outer, &(struct probe){.enclosed = inner}, &paths) && path_step_into(paths.items, inner);
}

// `known` is NULL before the first call that shows a type, and void once two disagree.
static struct type *agreed_type(struct type *known, struct type *passed)
{
    if (!known || !passed)
        return known ? known : passed;
    if (type_equals(known, passed) || starts_with_type(passed, known))
        return known;
    return starts_with_type(known, passed) ? passed : &known->store->void_type;
}

static void note_what_is_passed(struct function *callee, uint64_t entry, uint64_t address, struct type **targets)
{
    struct analysis *analysis = (struct analysis *)((char *)callee->store - offsetof(struct analysis, store));
    struct function caller CLEANUP(function_free);
    if (!analysis_function_at(analysis, address, &caller, callee->store->task) || !caller.type)
        return;
    caller.studied_callee = entry;
    if (!function_attach_facts(&caller) || !function_find_temporaries(&caller) || !function_derive_views(&caller))
        return;
    vector_each (use, &caller.uses)
        if (is_passed_to_studied_callee(&caller, use))
            targets[use->argument] =
                agreed_type(targets[use->argument], type_starting_at(&caller, use->value, use->step));
}

static void add_what_callers_pass(struct function *function, uint64_t entry)
{
    struct callers callers = {0};
    struct type *targets[MOST_ARGUMENTS] = {0};
    find_callers(function, entry, &callers);
    for (unsigned i = 0; i < callers.count; i++)
        note_what_is_passed(function, entry, callers.addresses[i], targets);
    for (unsigned i = 0; i < function->abi->argument_count; i++)
        if (targets[i])
            add_parameter(function, i, targets[i]);
}

bool function_attach_parameters(struct function *function)
{
    uint64_t entry = function->steps.items[function->entry_step].address;
    const struct symbol *symbol = symbol_table_at(binary_symbols(function->binary), entry);
    // The unlikely part of a function is not entered by a call. It starts here only if the rest was not found.
    if (symbol && strstr(symbol->linkage_name, ".cold"))
        return true;
    if (function->type->is_defined) {
        for (unsigned i = 0; i < function->abi->argument_count; i++)
            add_parameter(function, i, type_target(parameter_type(function, function->type, (int64_t)entry, i)));
    } else if (!function->studied_callee) {
        add_what_callers_pass(function, entry);
    }
    return task_ok(function->store->task);
}
