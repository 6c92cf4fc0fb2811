// Which function a call instruction calls.
#include "dataflow/function.h"

static bool callee_of_site(struct function *function, const struct step *call, Dwarf_Die *callee)
{
    size_t count = vector_count_up_to(&function->call_sites, call->address + 2ULL * call->size);
    // On powerpc the return address may be given as that after the nop.
    while (count > 1 && function->call_sites.items[count - 2].address > call->address)
        count--;
    struct placed_die *site = count ? &function->call_sites.items[count - 1] : NULL;
    if (!site || site->address <= call->address)
        return false;
    if (site->address != call->address + call->size && (call == vector_last(&function->steps) || call[1].branch_kind))
        return false;
    return (die_reference(&site->die, DW_AT_call_origin, callee) ||
            die_reference(&site->die, DW_AT_abstract_origin, callee)) &&
           dwarf_tag(callee) == DW_TAG_subprogram;
}

// Without what marks a PLT entry, a linker's stub or a version.
static void add_target_name(struct function *function, const struct step *call, struct text *name)
{
    struct symbol_table *symbols = call->target == UNKNOWN ? NULL : binary_symbols(function->binary);
    const struct symbol *symbol = symbols ? symbol_table_at(symbols, call->target) : NULL;
    if (!symbol || !symbol->linkage_name)
        return;
    const char *stub = strstr(symbol->linkage_name, ".plt_"), *start = stub ? strchr(stub + 1, '.') : NULL;
    start = start ? start + 1 : symbol->linkage_name;
    start += starts_with(start, "__plt_") ? strlen("__plt_") : *start == '.';
    text_append(name, start, strcspn(start, "@"));
}

static bool callee_named(struct function *function, const char *name, Dwarf_Die *callee)
{
    const struct index *index =
        *name && function->is_described ? catalog_index(&function->store->catalog, &function->unit, false) : NULL;
    const struct named_die *entry = index_find(index, NAMES_OF_FUNCTIONS, name);
    if (entry)
        *callee = entry->die;
    return entry;
}

bool callee_at(struct function *function, const struct step *call, Dwarf_Die *callee)
{
    if (callee_of_site(function, call, callee))
        return true;
    if (call->target == UNKNOWN)
        return false;
    if (binary_function_at(function->binary, call->target, callee))
        return true;
    LOCAL_TEXT(name);
    add_target_name(function, call, &name);
    if (callee_named(function, text_string(&name), callee))
        return true;
    // A shared library calls its own functions through the PLT too.
    const struct symbol *symbol = name.count ? symbol_table_named(binary_symbols(function->binary), name.items) : NULL;
    return symbol && binary_function_at(function->binary, symbol->address, callee);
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
    Dwarf_Die callee;
    LOCAL_TEXT(name);
    bool has_site = callee_of_site(function, call, &callee);
    if (has_site && dwarf_diename(&callee))
        text_add(&name, dwarf_diename(&callee));
    else
        add_target_name(function, call, &name);
    for (size_t i = 0; i < LENGTH(names); i++)
        if (!strcmp(text_string(&name), names[i]))
            return true;
    return (has_site || (!function->call_sites.count && callee_named(function, text_string(&name), &callee))) &&
           dwarf_hasattr_integrate(&callee, DW_AT_noreturn);
}
