#include "sql/tables/code_walk.h"
#include "sql/tables/shared_columns.h"

#include <inttypes.h>

struct instruction_scan {
    struct code_walk walk;
    struct printer printer;
    struct text mnemonic, operands;
    bool is_printed;
    struct bytes raw;
};

static struct instruction_scan *own(struct scan *scan)
{
    return (struct instruction_scan *)scan;
}

static bool next_instruction(struct scan *scan)
{
    struct instruction_scan *instructions = own(scan);
    do {
        if (!code_walk_next(scan))
            return false;
    } while (!instructions->walk.is_decoded);
    instructions->is_printed = false;
    scan->row = &instructions->walk.instruction;
    return true;
}

static void close_instructions(struct scan *scan)
{
    printer_close(&own(scan)->printer);
    free(own(scan)->mnemonic.items);
    free(own(scan)->operands.items);
}

static void *locate_place(struct scan *scan)
{
    return &own(scan)->walk.place;
}

static void *locate_typing(struct scan *scan)
{
    return (void *)place_typing(&own(scan)->walk.place, scan->task);
}

static struct code code_of(struct scan *scan)
{
    return binary_code(dso_binary(own(scan)->walk.place.dso), own(scan)->walk.place.offset);
}

static union cell get_raw(void *instruction, struct scan *scan)
{
    struct bytes *raw = &own(scan)->raw;
    size_t size = ((const struct instruction *)instruction)->size;
    if (own(scan)->walk.is_uncertain)
        return (union cell){.blob = NULL};
    *raw = code_of(scan).bytes;
    raw->size = size < raw->size ? size : raw->size;
    return (union cell){.blob = raw};
}

static union cell printed(struct scan *scan, const struct text *part)
{
    struct instruction_scan *instructions = own(scan);
    if (!instructions->is_printed) {
        struct code code = code_of(scan);
        text_truncate(&instructions->mnemonic, 0);
        text_truncate(&instructions->operands, 0);
        if (!dso_binary(instructions->walk.place.dso)
                 ->arch->instructions->print(&instructions->printer, &code, &instructions->mnemonic,
                                             &instructions->operands))
            text_truncate(&instructions->mnemonic, 0);
        instructions->is_printed = true;
    }
    return text_cell(instructions->mnemonic.count ? text_string(part) : NULL);
}

static union cell get_mnemonic(void *instruction, struct scan *scan)
{
    (void)instruction;
    if (own(scan)->walk.is_uncertain)
        return text_cell(NULL);
    return printed(scan, &own(scan)->mnemonic);
}

static union cell get_operands(void *instruction, struct scan *scan)
{
    (void)instruction;
    const struct instruction_scan *instructions = own(scan);
    if (instructions->walk.is_uncertain && instructions->walk.is_inside)
        return text_cell(NULL);
    union cell operands = printed(scan, &instructions->operands);
    if (!instructions->walk.is_uncertain || !operands.text)
        return operands;
    text_format(scan_new_text(scan), "(perhaps %s%s%s)", text_string(&instructions->mnemonic),
                *operands.text ? " " : "", operands.text);
    return text_cell(text_string(&scan->text));
}

static union cell get_access(void *instruction, struct scan *scan)
{
    (void)scan;
    return text_cell(access_name(((const struct instruction *)instruction)->access));
}

static union cell get_branch_kind(void *instruction, struct scan *scan)
{
    (void)scan;
    return text_cell(branch_kind_name(((const struct instruction *)instruction)->branch_kind));
}

// An x86-64 call through a slot that the loader fills, as Rust and -fno-plt make.
static bool calls_through_slot(struct binary *binary, const struct instruction *call, struct stored_pointer *pointer)
{
    uint64_t slot = call->address + (uint64_t)call->size + (uint64_t)call->displacement;
    const struct section *section =
        same_text(call->base_register, "rip") ? image_section_at(binary->image, slot) : NULL;
    return call->branch_kind && section && section->name && starts_with(section->name, ".got") &&
           binary_pointer(binary, slot, pointer);
}

static union cell get_target(void *object, struct scan *scan)
{
    const struct instruction *instruction = object;
    struct dso *dso = own(scan)->walk.place.dso;
    struct stored_pointer target = {.value = instruction->branch_target};
    if (instruction->branch_target == UNKNOWN && !calls_through_slot(dso_binary(dso), instruction, &target))
        return text_cell(NULL);
    struct text *name = scan_new_text(scan);
    if (target.symbol && !target.is_defined) {
        LOCAL_TEXT(demangled);
        demangle(target.symbol, &demangled);
        text_add_printable(name, text_string(&demangled), demangled.count);
        return text_cell(text_string(name));
    }
    struct place place = place_make((struct location){dso, target.value}, PLACE_OF_ADDRESS);
    if (!place_with_symbol(&place, scan->task) || !place.symbol)
        return text_cell(NULL);
    text_add(name, place.symbol);
    if (place.symbol_offset && !place.is_local_entry)
        text_format(name, "+0x%" PRIx64, place.symbol_offset);
    return text_cell(text_string(name));
}

static const struct column target_column[] = {
    COMPUTED("target", TEXT, get_target, "what a call or jump leads to, as `function+0x1c`"), {0}};

#define FIELD(name, type, description) MEMBER(#name, type, struct instruction, name, description)

static const struct column columns[] = {
    FIELD(size, INTEGER, "in bytes"),
    COMPUTED("raw", BLOB, get_raw, "the bytes, in the order of the file"),
    FIELD(opcode, INTEGER, "the instruction word, on fixed-width architectures"),
    COMPUTED("mnemonic", TEXT, get_mnemonic, "such as `ld`; NULL for `patched code`"),
    COMPUTED("operands", TEXT, get_operands, "such as `r4,312(r1)`; for `patched code`, one form that it can take"),
    COMPUTED("access", TEXT, get_access, "what it does to memory: load, store or load-store"),
    FIELD(access_size, INTEGER, "how many bytes it accesses"),
    FIELD(base_register, TEXT, "of the address: `r1`, `x0`, `rdi`"),
    FIELD(index_register, TEXT, "of the address"),
    FIELD(displacement, INTEGER, "of the address"),
    COMPUTED("branch_kind", TEXT, get_branch_kind, "as `kind` in `branches`"),
    FIELD(branch_target, INTEGER, "a direct branch's target, as an address in the binary"),
    {0},
};

static const struct column variable_column[] = {
    MEMBER("variable", TEXT, struct typing, variable, "the variable through which it accesses the type"), {0}};

const struct table instructions_table = {
    "instructions",
    "One row for each instruction of each function that the recording touches; for an ELF file, of every function.",
    {{place_columns, locate_place},
     {columns},
     {type_columns, locate_typing},
     {type_reason_column, locate_typing},
     {variable_column, locate_typing},
     {target_column}},
    .scan_size = sizeof(struct instruction_scan),
    .open = code_walk_open,
    .next = next_instruction,
    .close = close_instructions,
    .seek_columns = {"address", "symbol_address"},
};
