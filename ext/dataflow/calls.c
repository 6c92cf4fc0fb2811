// Which function a call instruction calls, and what is known of it.
#include "dataflow/function.h"

static struct type *callee_of_site(struct function *function, const struct step *call)
{
    const struct call_site *sites = function->body.call_sites.items;
    size_t count = vector_count_up_to(&function->body.call_sites, return_address, call->address + 2ULL * call->size);
    // On powerpc the return address may be given as that after the nop.
    while (count > 1 && sites[count - 2].return_address > call->address)
        count--;
    const struct call_site *site = count ? &sites[count - 1] : NULL;
    if (!site || site->return_address <= call->address)
        return NULL;
    bool may_have_nop = call != vector_last(&function->steps) && !call[1].branch_kind;
    return site->return_address == call->address + call->size || may_have_nop ? site->callee : NULL;
}

const char *symbol_behind_stub(struct function *function, const char *name)
{
    const char *stub = strstr(name, ".plt_"), *kind_end = stub ? strchr(stub + 1, '.') : NULL;
    const char *start = kind_end ? kind_end + 1 : starts_with(name, "__plt_") ? name + strlen("__plt_") : name;
    if (start == name && !ends_with(name, "@plt"))
        return NULL;
    return pool_intern(&function->store->pool, start, strcspn(start, "@"));
}

static void add_target_name(struct function *function, const struct step *call, struct text *name)
{
    struct symbol_table *symbols = call->target == UNKNOWN ? NULL : binary_symbols(function->binary);
    const struct symbol *symbol = symbols ? symbol_table_at(symbols, call->target) : NULL;
    if (!symbol || !symbol->linkage_name)
        return;
    const char *behind = symbol_behind_stub(function, symbol->linkage_name);
    const char *start = behind ? behind : symbol->linkage_name;
    start += *start == '.';
    text_append(name, start, strcspn(start, "@"));
}

static struct type *callee_named(struct function *function, const char *name)
{
    struct type_store *store = function->store;
    return *name ? store->source->function_named(store, function->body.unit, name) : NULL;
}

struct type *callee_at(struct function *function, const struct step *call)
{
    struct type_store *store = function->store;
    struct type *callee = callee_of_site(function, call);
    if (callee || call->target == UNKNOWN)
        return callee;
    callee = store->source->function_at(store, call->target);
    if (callee)
        return callee;
    LOCAL_TEXT(name);
    add_target_name(function, call, &name);
    callee = callee_named(function, text_string(&name));
    if (callee)
        return callee;
    // A shared library calls its own functions through the PLT too.
    const struct symbol *symbol = name.count ? symbol_table_named(binary_symbols(function->binary), name.items) : NULL;
    return symbol ? store->source->function_at(store, symbol->address) : NULL;
}

bool call_changes_every_register(struct function *function, const struct step *call)
{
    if (!function->body.is_go)
        return false;
    LOCAL_TEXT(name);
    add_target_name(function, call, &name);
    // The compiler knows which registers these leave alone.
    static const char *const keepers[] = {"runtime.gcWriteBarrier", "runtime.duff", "gcWriteBarrier"};
    return !starts_with_one_of(text_string(&name), keepers);
}

bool call_never_returns(struct function *function, const struct step *call)
{
    // Compilers call these on their own, and then do not describe them.
    static const char *const names[] = {"abort",
                                        "exit",
                                        "_exit",
                                        "__stack_chk_fail",
                                        "__stack_chk_fail_local",
                                        "__assert_fail",
                                        "__chk_fail",
                                        "longjmp",
                                        "__longjmp_chk",
                                        "_Unwind_Resume",
                                        "__cxa_throw",
                                        "__cxa_rethrow",
                                        "__cxa_bad_cast",
                                        "__cxa_throw_bad_array_new_length",
                                        "__clang_call_terminate",
                                        "_ZSt9terminatev"};
    LOCAL_TEXT(name);
    const struct type *callee = callee_of_site(function, call);
    if (callee && callee->bare_name)
        text_add(&name, callee->bare_name);
    else
        add_target_name(function, call, &name);
    if (equals_one_of(text_string(&name), names))
        return true;
    if (!function->body.call_sites.count)
        callee = callee_named(function, text_string(&name));
    return callee && callee->never_returns;
}

bool is_clone(struct function *function, const struct type *callee, int64_t address)
{
    const struct symbol *symbol =
        address != UNKNOWN && callee->is_copy ? symbol_table_at(binary_symbols(function->binary), address) : NULL;
    return symbol && *symbol->linkage_name && strchr(symbol->linkage_name + 1, '.');
}

// The little-endian 64-bit ABIs pass and return a struct of up to two words in general registers, unless it holds
// floats or is a C++ class. A kernel has neither.
static bool travels_in_registers(const struct function *function, struct type *aggregate)
{
    return function->binary->is_kernel && function->word_size == 8 && !function->binary->big_endian &&
           aggregate->size && aggregate->size <= 16 && type_alignment(aggregate) <= 8;
}

// Follows the parameters while each is known to take whole registers or none.
struct type *parameter_type(struct function *function, struct type *callee, int64_t address, unsigned argument)
{
    const struct prototype *prototype = callee && !is_clone(function, callee, address) ? type_prototype(callee) : NULL;
    if (!prototype || (is_aggregate(prototype->result) && !travels_in_registers(function, prototype->result)))
        return &function->store->void_type;
    unsigned position = 0;
    for (size_t i = 0; i < prototype->parameter_count && position <= argument; i++) {
        struct type *type = prototype->parameters[i];
        if (is_aggregate(type) && travels_in_registers(function, type)) {
            position += align_up(type->size, function->word_size) / function->word_size;
            continue;
        }
        if (has_parts(type) || type->size > function->word_size)
            break;
        if ((type->kind != TYPE_FLOAT || function->abi->floats_skip_arguments) && position++ == argument)
            return type;
    }
    return &function->store->void_type;
}
