// A kernel's code has branches that are not what they seem: a call to the tracer at the start of each function, thunks
// that guard against speculation, and nops that become jumps. Variables carry their types past these; without
// them, each must be understood.
#include "dataflow/function.h"

static const char *target_name(const struct function *function, const struct step *step)
{
    const struct import *import = image_import_at(function->binary->image, step->target);
    if (import)
        return import->name;
    const struct symbol *symbol = symbol_table_at(binary_symbols(function->binary), step->target);
    return symbol && symbol->address == (uint64_t)step->target ? symbol->linkage_name : NULL;
}

// These keep every register, or else the compiler has saved those that it needs.
static bool is_tracer(const char *name)
{
    return !strcmp(name, "__fentry__") || !strcmp(name, "_mcount") || !strcmp(name, "mcount");
}

static void resolve_branch(struct function *function, struct step *step, const char *name)
{
    const struct instruction_set *instructions = function->binary->arch->instructions;
    unsigned through = instructions->register_of_thunk ? instructions->register_of_thunk(name) : NO_REGISTER;
    if (step->branch_kind == BRANCH_JMP && through == REGISTER_LINK) {
        step->branch_kind = BRANCH_RETURN;
        step->target = UNKNOWN;
    }
    if (step->branch_kind != BRANCH_CALL || !step->operation_count)
        return;
    struct operation *call = &function->operations.items[step->first_operation + step->operation_count - 1];
    if (call->kind == OP_CALL && is_tracer(name)) {
        step->operation_count--;
    } else if (call->kind == OP_CALL && through < REGISTER_LINK) {
        call->a = through;
        step->target = UNKNOWN;
    }
}

static struct bytes static_branch_table(struct binary *binary, uint64_t *address)
{
    vector_each (section, &binary->image->sections)
        if (same_text(section->name, "__jump_table")) {
            *address = section->address;
            return binary_bytes(binary, section->address);
        }
    const struct symbol *start = symbol_table_named(binary_symbols(binary), "__start___jump_table");
    const struct symbol *stop = symbol_table_named(binary_symbols(binary), "__stop___jump_table");
    if (!start || !stop)
        return (struct bytes){0};
    *address = start->address;
    struct bytes table = binary_bytes(binary, start->address);
    if (stop->address - start->address < table.size)
        table.size = stop->address - start->address;
    return table;
}

// Code behind a static branch that is off in the file has no other way in, so only variables could give it types. An
// entry has the distances to the branch and to its target, and then a word for its key.
static void add_static_branches(struct function *function)
{
    uint64_t address = 0, entry_size = 8 + function->word_size;
    struct bytes table = static_branch_table(function->binary, &address);
    uint64_t low = function->steps.items->address, high = vector_last(&function->steps)->address;
    bool big_endian = function->binary->big_endian;
    for (uint64_t at = 0; at + entry_size <= table.size; at += entry_size) {
        uint64_t branch = address + at + sign_extend(load_u32(table.data + at, big_endian), 32);
        uint32_t index = branch >= low && branch <= high ? step_at(function, branch) : NO_STEP;
        if (index == NO_STEP)
            continue;
        struct step *step = &function->steps.items[index];
        uint64_t target = address + at + 4 + sign_extend(load_u32(table.data + at + 4, big_endian), 32);
        bool is_nop = !step->branch_kind && !step->operation_count;
        if (!is_nop && (step->branch_kind != BRANCH_JMP || (uint64_t)step->target != target))
            continue;
        step->is_switched = true;
        step->target = (int64_t)target;
        step->flow = FLOW_CONTINUES;
    }
}

void function_resolve_kernel_branches(struct function *function)
{
    vector_each (step, &function->steps) {
        bool may_leave = step->branch_kind == BRANCH_CALL || step->branch_kind == BRANCH_JMP;
        const char *name = may_leave && step->target != UNKNOWN ? target_name(function, step) : NULL;
        if (name)
            resolve_branch(function, step, name);
    }
    add_static_branches(function);
}
