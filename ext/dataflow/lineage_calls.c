// The calls, tail calls and returns of a lineage.
#include "dataflow/lineage_builder.h"

// memcpy, copy_to_user and their kin have it here.
enum { LENGTH_ARGUMENT = 2 };

static bool is_jump_through_table(const struct function *function, const struct step *step)
{
    vector_each (jump, &function->jumps)
        if (&function->steps.items[jump->step] == step)
            return jump->table;
    return false;
}

bool step_leaves_function(const struct function *function, const struct step *step)
{
    if (step->branch_kind != BRANCH_JMP && step->branch_kind != BRANCH_JCC)
        return step->branch_kind == BRANCH_CALL || step->branch_kind == BRANCH_RETURN;
    if (step->target == UNKNOWN)
        return !is_jump_through_table(function, step);
    return step->target_step == NO_STEP;
}

struct value indirect_target(const struct function *function, uint32_t index)
{
    const struct step *step = &function->steps.items[index];
    if (step->access == ACCESS_LOAD || step->access == ACCESS_LOAD_STORE)
        return step->data;
    const struct operation *branch = step_operation(function, step, OP_CALL);
    if (!branch)
        branch = step_operation(function, step, OP_JUMP);
    if (branch && branch->a < REGISTER_SCRATCH)
        return value_before(function, index, branch->a);
    return step->access ? step->data : (struct value){NODE_UNKNOWN, 0};
}

// Sets the call's target or import, and returns the name of its symbol or "".
static const char *find_target(struct function *function, uint32_t index, struct lineage_call *call)
{
    call->target = function->steps.items[index].target;
    uint64_t address;
    if (call->target == UNKNOWN) {
        struct value through = indirect_target(function, index);
        call->import = node_of(function, through)->symbol;
        if (value_address(function, through, &address))
            call->target = (int64_t)address;
    }
    const char *name = "";
    if (call->target != UNKNOWN) {
        const struct import *import = image_import_at(function->binary->image, call->target);
        const struct symbol *symbol = symbol_table_at(binary_symbols(function->binary), call->target);
        if (symbol)
            name = symbol->linkage_name;
        call->import = import ? import->name : symbol_behind_stub(function, name);
    }
    if (call->import) {
        call->target = UNKNOWN;
        name = call->import;
    }
    if (strstr(name, "indirect_thunk") || starts_with(name, "__SCT__")) {
        call->target = UNKNOWN;
        call->import = NULL;
    }
    return name;
}

bool call_keeps_register(struct function *function, const struct node *result)
{
    struct lineage_call call = {0};
    const char *name = find_target(function, result->step, &call);
    if (ends_with(name, "__fentry__") || ends_with(name, "mcount"))
        return true;
    struct type *callee = callee_at(function, &function->steps.items[result->step]);
    const struct prototype *prototype = callee ? type_prototype(callee) : NULL;
    if (!prototype) // a kernel's inline assembly calls routines that save the registers
        return result->is_second_result && function->binary->is_kernel;
    if (result->is_second_result && function->binary->is_kernel)
        return prototype->result->size <= function->word_size;
    return callee->is_defined && !callee->is_assembly && prototype->result->kind == TYPE_VOID;
}

// A function from a node to a node of the same type steps through a container. These of libc stay in their buffer.
static bool returns_argument(struct function *function, struct type *callee, const char *name)
{
    static const char *const names[] = {"memcpy", "memmove", "memset",  "memchr", "memrchr",
                                        "strchr", "strrchr", "strpbrk", "strstr", "strcpy"};
    if (equals_one_of(name, names))
        return true;
    const struct prototype *prototype = callee ? type_prototype(callee) : NULL;
    if (!prototype || prototype->parameter_count != 1)
        return false;
    struct type *node = type_target(prototype->result);
    return is_aggregate(node) && type_equals(node, type_target(parameter_type(function, callee, UNKNOWN, 0)));
}

static uint64_t length_used(const struct function *function, uint32_t index, const char *name,
                            const struct type *expected)
{
    if (expected->size > 1)
        return expected->size;
    struct value length = value_before(function, index, function->abi->arguments[LENGTH_ARGUMENT]);
    static const char *const stems[] = {"memcpy", "memmove", "memset", "memcmp", "bcmp", "copy_to", "copy_from"};
    if (contains_one_of(name, stems))
        return length.node == NODE_CONSTANT ? (uint64_t)bounded(length.offset) : ANY_LENGTH;
    return 0;
}

static bool is_constructor(struct type *callee, const struct type *object)
{
    if (!callee || !callee->bare_name || !object->bare_name)
        return false;
    size_t size = strcspn(object->bare_name, "<");
    return strcspn(callee->bare_name, "<") == size && !strncmp(callee->bare_name, object->bare_name, size);
}

// Code that is not optimised calls a constructor to put a pointer in an iterator or a guard.
static void link_construction(struct lineage_builder *builder, uint32_t index, struct type *callee,
                              const struct lineage_call *call)
{
    struct function *function = builder->function;
    struct value object = value_before(function, index, function->abi->arguments[0]);
    if (object.node != function->stack_node)
        return;
    struct type *class = type_target(parameter_type(function, callee, call->target, 0));
    struct type *source = type_target(parameter_type(function, callee, call->target, 1));
    if (!is_constructor(callee, class))
        return;
    uint32_t link = source->kind == TYPE_VOID ? LINK_UNKNOWN : call->arguments[1];
    if (source->kind == TYPE_POINTER || is_constructor(callee, source))
        link = link_add(builder, (struct link){LINK_LOAD}, &link, 1);
    (void)vector_push(&builder->stores, (struct frame_store){object.offset, link});
}

static void link_return(struct lineage_builder *builder, uint32_t index)
{
    const struct function *function = builder->function;
    for (unsigned i = 0; i < LENGTH(builder->returned); i++) {
        uint32_t link = link_pointer(builder, value_before(function, index, function->abi->results[i]), index, NULL, 0);
        (void)vector_push(&builder->returned[i], link);
    }
}

void link_exit(struct lineage_builder *builder, uint32_t index)
{
    struct function *function = builder->function;
    const struct step *step = &function->steps.items[index];
    struct lineage_call call = {step->address, step->address + step->size, .is_tail = step->branch_kind != BRANCH_CALL};
    const char *name = step->branch_kind == BRANCH_RETURN ? NULL : find_target(function, index, &call);
    if (!name || ends_with(name, "return_thunk")) {
        link_return(builder, index);
        return;
    }
    struct type *callee = function->type ? callee_at(function, step) : NULL;
    if (function->type && step->target == UNKNOWN)
        call.type = callee_type(function, index, indirect_target(function, index));
    call.returns_argument = returns_argument(function, callee, name);
    for (unsigned i = 0; i < function->abi->argument_count; i++) {
        struct type *parameter = parameter_type(function, callee, step->target, i);
        struct type *expected = type_target(parameter);
        struct value value = value_before(function, index, function->abi->arguments[i]);
        // A library's code may not show which of two arguments is the index.
        if (call.import && parameter->kind == TYPE_INTEGER && !function->binary->is_kernel)
            call.arguments[i] = LINK_NUMBER;
        else
            call.arguments[i] =
                link_pointer(builder, value, index, expected, length_used(function, index, name, expected));
    }
    link_construction(builder, index, callee, &call);
    for (unsigned i = 0; call.is_tail && i < LENGTH(builder->returned); i++) {
        uint32_t link =
            link_add(builder, (struct link){LINK_RESULT, i, .number = (int64_t)builder->calls.count}, NULL, 0);
        (void)vector_push(&builder->returned[i], link);
    }
    (void)vector_push(&builder->calls, call);
}
