// Reads where a function's code and variables are, those of inlined code included, and where its calls return to.
#include "dwarf/reader.h"

// Inlined code nests deeper than types do.
enum { DEEPEST_SCOPE = 8 * MOST_NESTING };

struct body_reader {
    struct type_store *store;
    struct function_body *body;
    bool tracks_variables;
    unsigned inline_depth;
};

static struct source_unit *unit_for(struct type_store *store, Dwarf_Die *die)
{
    struct dwarf_source *source = source_of(store);
    struct source_unit *unit = pointer_map_get(&source->units, die_key(die));
    if (unit)
        return unit;
    unit = arena_copy(&source->arena, &(struct source_unit){*die}, sizeof *unit);
    pointer_map_set(&source->units, die_key(die), unit);
    return unit;
}

struct source_unit *find_unit_at(struct type_store *store, uint64_t address)
{
    Dwarf_Die die;
    return debug_info_entries_at(catalog_of(store)->debug_info, address, &die) ? unit_for(store, &die) : NULL;
}

static bool names_register(unsigned atom)
{
    return atom >= DW_OP_reg0 && atom <= DW_OP_reg31;
}

static struct location_term entry_value_term(const Dwarf_Op *operation)
{
    // libdw gives the nested expression as its length and its address.
    const uint8_t *nested = (const uint8_t *)(uintptr_t)operation->number2; // NOLINT(performance-no-int-to-ptr)
    if (operation->number != 1 || !names_register(*nested))
        return (struct location_term){LOCATION_UNKNOWN};
    return (struct location_term){LOCATION_ENTRY_VALUE, *nested - DW_OP_reg0};
}

static struct location_term term_for(const Dwarf_Op *operation)
{
    unsigned atom = operation->atom;
    int64_t number = (int64_t)operation->number;
    switch (atom) {
    case DW_OP_lit0 ... DW_OP_lit31: return (struct location_term){LOCATION_CONSTANT, .number = atom - DW_OP_lit0};
    case DW_OP_const1u ... DW_OP_consts: return (struct location_term){LOCATION_CONSTANT, .number = number};
    case DW_OP_reg0 ... DW_OP_reg31: return (struct location_term){LOCATION_REGISTER, atom - DW_OP_reg0};
    case DW_OP_breg0 ... DW_OP_breg31: return (struct location_term){LOCATION_REGISTER, atom - DW_OP_breg0, number};
    case DW_OP_fbreg: return (struct location_term){LOCATION_FRAME, .number = number};
    case DW_OP_entry_value:
    case DW_OP_GNU_entry_value: return entry_value_term(operation);
    case DW_OP_dup: return (struct location_term){LOCATION_DUPLICATE};
    case DW_OP_plus_uconst: return (struct location_term){LOCATION_DISPLACE, .number = number};
    case DW_OP_convert:
    case DW_OP_GNU_convert: return (struct location_term){LOCATION_DISPLACE, .number = 0};
    case DW_OP_deref: return (struct location_term){LOCATION_LOAD};
    case DW_OP_plus: return (struct location_term){LOCATION_ADD};
    case DW_OP_minus: return (struct location_term){LOCATION_SUBTRACT};
    case DW_OP_mul: return (struct location_term){LOCATION_MULTIPLY};
    case DW_OP_shl: return (struct location_term){LOCATION_SHIFT_LEFT};
    case DW_OP_shr:
    case DW_OP_shra: return (struct location_term){LOCATION_SHIFT_RIGHT};
    case DW_OP_and: return (struct location_term){LOCATION_AND};
    default: return (struct location_term){LOCATION_UNKNOWN};
    }
}

static void add_piece(struct body_reader *reader, struct variable_piece piece, const Dwarf_Op *operations, size_t count)
{
    struct function_body *body = reader->body;
    if (!count)
        return;
    unsigned last = operations[count - 1].atom;
    piece.is_value = names_register(last) || last == DW_OP_regx || last == DW_OP_stack_value;
    // Without tracking, gcc gives a variable one register for its whole scope, whatever else the register holds.
    if (piece.is_value && piece.is_permanent && !reader->tracks_variables)
        return;
    piece.first_term = body->terms.count;
    piece.term_count = count - (last == DW_OP_stack_value);
    for (size_t i = 0; i < piece.term_count; i++)
        if (!vector_push(&body->terms, term_for(&operations[i])))
            return;
    if (piece.term_count)
        (void)vector_push(&body->pieces, piece);
}

// One expression places the whole variable, or each of its pieces in turn.
static void add_pieces(struct body_reader *reader, struct variable_piece piece, const Dwarf_Op *operations,
                       size_t count)
{
    size_t start = 0;
    for (size_t i = 0; i < count; i++) {
        if (operations[i].atom != DW_OP_piece)
            continue;
        piece.size = bounded(operations[i].number);
        if (piece.size)
            add_piece(reader, piece, operations + start, i - start);
        piece.offset = bounded(piece.offset + piece.size);
        start = i + 1;
    }
    if (!start)
        add_piece(reader, piece, operations, count);
}

// A number tells the dataflow nothing, but a place in the frame that it keeps does.
static bool is_worth_reading(const struct variable_piece *piece)
{
    const struct type *type = piece->type;
    bool is_number = type->kind == TYPE_INTEGER || type->kind == TYPE_FLOAT;
    return type->kind == TYPE_POINTER || has_parts(type) || (is_number && piece->is_permanent);
}

static void read_variable(struct body_reader *reader, Dwarf_Die *die, Dwarf_Die *scope)
{
    Dwarf_Attribute attribute;
    Dwarf_Block block;
    if (!dwarf_attr(die, DW_AT_location, &attribute))
        return;
    struct variable_piece piece = {.type = type_of(reader->store, die),
                                   .is_parameter = dwarf_tag(die) == DW_TAG_formal_parameter,
                                   .is_inlined = reader->inline_depth,
                                   .is_permanent = !dwarf_formblock(&attribute, &block),
                                   .origin = {die->addr, die->cu}};
    if (!is_worth_reading(&piece))
        return;
    piece.name = dwarf_diename(die);
    Dwarf_Op *operations;
    Dwarf_Addr base;
    size_t count;
    if (!piece.is_permanent) {
        for (ptrdiff_t at = 0;
             (at = dwarf_getlocations(&attribute, at, &base, &piece.low, &piece.high, &operations, &count)) > 0;)
            add_pieces(reader, piece, operations, count);
    } else if (!dwarf_getlocation(&attribute, &operations, &count)) {
        for (ptrdiff_t at = 0; (at = dwarf_ranges(scope, at, &base, &piece.low, &piece.high)) > 0;)
            add_pieces(reader, piece, operations, count);
    }
}

static void read_call_site(struct body_reader *reader, Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    Dwarf_Die callee;
    struct call_site site = {0};
    if (dwarf_formaddr(dwarf_attr(die, DW_AT_call_return_pc, &attribute), &site.return_address) &&
        dwarf_lowpc(die, &site.return_address))
        return;
    bool has_origin =
        die_reference(die, DW_AT_call_origin, &callee) || die_reference(die, DW_AT_abstract_origin, &callee);
    if (has_origin && dwarf_tag(&callee) == DW_TAG_subprogram)
        site.callee = type_from_die(reader->store, &callee);
    (void)vector_push(&reader->body->call_sites, site);
}

// `scope` is the nearest entry that has addresses.
static void read_scope(struct body_reader *reader, Dwarf_Die *parent, Dwarf_Die *scope, unsigned depth)
{
    if (depth > DEEPEST_SCOPE)
        return;
    if (dwarf_hasattr(parent, DW_AT_ranges) || dwarf_hasattr(parent, DW_AT_low_pc))
        scope = parent;
    bool is_inlined = dwarf_tag(parent) == DW_TAG_inlined_subroutine;
    reader->inline_depth += is_inlined;
    die_each_child (child, parent) {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter)
            read_variable(reader, &child, scope);
        else if (tag == DW_TAG_call_site || tag == DW_TAG_GNU_call_site)
            read_call_site(reader, &child);
        else if (tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine ||
                 tag == DW_TAG_GNU_formal_parameter_pack)
            read_scope(reader, &child, scope, depth + 1);
    }
    reader->inline_depth -= is_inlined;
}

static void read_frame_base(Dwarf_Die *function, struct function_body *body)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *operation;
    size_t count;
    if (!dwarf_attr(function, DW_AT_frame_base, &attribute) || dwarf_getlocation(&attribute, &operation, &count) ||
        count != 1)
        return;
    if (operation->atom == DW_OP_call_frame_cfa) {
        body->frame_base = FRAME_BASE_CANONICAL;
    } else if (names_register(operation->atom)) {
        body->frame_base = FRAME_BASE_IN_REGISTER;
        body->frame_register = operation->atom - DW_OP_reg0;
    }
}

static void read_extent(Dwarf_Die *function, struct extent *extent)
{
    struct address_range range;
    Dwarf_Addr base;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(function, at, &base, &range.low, &range.high)) > 0;)
        if (!vector_push(&extent->ranges, range))
            return;
    if (extent->ranges.count && dwarf_entrypc(function, &extent->entry))
        extent->entry = extent->ranges.items[0].low;
}

static bool tracks_variables(const char *producer)
{
    const char *option = strstr(producer, "-fno-var-tracking");
    return !option || starts_with(option, "-fno-var-tracking-");
}

void read_body(struct type_store *store, uint64_t address, struct function_body *body)
{
    Dwarf_Die function, origin, origin_unit;
    body->unit = find_unit_at(store, address);
    body->declaring_unit = body->unit;
    if (!body->unit)
        return;
    body->is_go = dwarf_srclang(&body->unit->die) == DW_LANG_Go;
    body->has_classes = die_is_in_cpp(&body->unit->die);
    struct debug_info *info = catalog_of(store)->debug_info;
    if (!debug_info_function_at(info, address, &function) || !debug_info_load_locations(info))
        return;
    const char *producer = die_producer(&body->unit->die);
    bool is_copy = die_reference(&function, DW_AT_abstract_origin, &origin);
    body->declared = type_from_die(store, is_copy ? &origin : &function);
    if (is_copy && starts_with(producer, "GNU GIMPLE") && dwarf_diecu(&origin, &origin_unit, NULL, NULL))
        body->declaring_unit = unit_for(store, &origin_unit);

    struct body_reader reader = {store, body, tracks_variables(producer)};
    read_extent(&function, &body->extent);
    read_frame_base(&function, body);
    read_scope(&reader, &function, &function, 0);
    vector_sort_by(&body->call_sites, return_address);
}
