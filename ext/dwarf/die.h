// Reading the attributes of DWARF entries. An entry inherits those of its abstract origin and its specification.
#pragma once

#include "binary/binary.h"
#include "types/type.h"

#include <dwarf.h>

static inline uint64_t die_key(const Dwarf_Die *die)
{
    return (uintptr_t)die->addr;
}

static inline bool die_reference(Dwarf_Die *die, unsigned name, Dwarf_Die *target)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr_integrate(die, name, &attribute), target);
}

static inline uint64_t die_number(Dwarf_Die *die, unsigned name, uint64_t otherwise)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), &number) ? otherwise : number;
}

// The same for one that few entries have. Its absence shows without reading the others.
static inline uint64_t die_rare_number(Dwarf_Die *die, unsigned name, uint64_t otherwise)
{
    return dwarf_hasattr(die, name) ? die_number(die, name, otherwise) : otherwise;
}

static inline bool is_aggregate_tag(int tag)
{
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

static inline int die_language(Dwarf_Die *die)
{
    Dwarf_Die unit;
    return dwarf_diecu(die, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1;
}

static inline bool die_is_in_c(Dwarf_Die *die)
{
    int language = die_language(die);
    return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 || language == DW_LANG_C11;
}

static inline bool die_is_in_cpp(Dwarf_Die *die)
{
    int language = die_language(die);
    return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
           language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14;
}

// The compiler and its options, or an empty string.
static inline const char *die_producer(Dwarf_Die *die)
{
    Dwarf_Die unit;
    Dwarf_Attribute attribute;
    const char *producer =
        dwarf_diecu(die, &unit, NULL, NULL) ? dwarf_formstring(dwarf_attr(&unit, DW_AT_producer, &attribute)) : NULL;
    return producer ? producer : "";
}

// The operand of DW_OP_addr or of an operation that indexes the address table.
static inline bool operation_address(Dwarf_Attribute *location, const Dwarf_Op *operation, uint64_t *address)
{
    Dwarf_Attribute entry;
    *address = operation->number;
    switch (operation->atom) {
    case DW_OP_addr: return true;
    case DW_OP_addrx:
    case DW_OP_GNU_addr_index:
        return !dwarf_getlocation_attr(location, operation, &entry) && !dwarf_formaddr(&entry, address);
    case DW_OP_constx:
    case DW_OP_GNU_const_index:
        return !dwarf_getlocation_attr(location, operation, &entry) && !dwarf_formudata(&entry, address);
    default: return false;
    }
}
