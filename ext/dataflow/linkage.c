// The values that come from the linker and the loader: the GOT or TOC, and thread-local storage.
#include "dataflow/function.h"

static bool is_address_table(const struct section *section)
{
    return section && section->name && (starts_with(section->name, ".got") || same_text(section->name, ".toc"));
}

bool value_address(const struct function *function, struct value value, uint64_t *address)
{
    *address = value.offset & low_bits(function->word_size * 8);
    if (value.node != NODE_CONSTANT || !function->has_fixed_addresses)
        return value.node == NODE_ADDRESS;
    if (image_import_at(function->binary->image, *address))
        return true;
    // An object file is laid out from 0, code first, and its data may have small addresses.
    const struct section *section = image_section_around(function->binary->image, *address);
    return section && (*address >= LOWEST_FIXED_ADDRESS ||
                       (function->binary->image->header.e_type == ET_REL && !(section->flags & SHF_EXECINSTR)));
}

bool is_in_address_table(const struct function *function, struct value place)
{
    uint64_t address;
    return value_address(function, place, &address) &&
           is_address_table(image_section_around(function->binary->image, address));
}

// Where the thread pointer would be in the binary's thread-local block, if the binary were the executable.
static int64_t thread_pointer_offset(const struct function *function)
{
    const struct segment *segment = &function->binary->image->thread_local_segment;
    if (function->abi->thread_data_is_below)
        return (int64_t)align_up(segment->memory_size, segment->alignment);
    return (int64_t)(function->abi->thread_bias - align_up(function->abi->thread_header_size, segment->alignment));
}

struct value value_on_entry(const struct function *function, unsigned reg)
{
    const struct abi *abi = function->abi;
    if (reg == NO_REGISTER)
        return constant(0);
    if (reg == abi->entry_register)
        return (struct value){NODE_ADDRESS, (int64_t)function->steps.items[function->entry_step].address};
    if (reg == abi->thread_register && !function->binary->is_kernel)
        return (struct value){NODE_THREAD_DATA, thread_pointer_offset(function)};
    if (reg == abi->table_register)
        vector_each (section, &function->binary->image->sections)
            if (is_address_table(section))
                return (struct value){NODE_ADDRESS, (int64_t)(section->address + abi->table_bias)};
    return (struct value){NODE_ENTRY + reg, 0};
}

// `node` and `bias` place a symbol that is defined here.
static struct value value_of_pointer(struct function *function, const struct stored_pointer *pointer, uint32_t node,
                                     int64_t bias)
{
    if (pointer->symbol && !pointer->is_defined)
        return displaced(value_new(function, (struct node){.kind = KIND_EXTERNAL, .symbol = pointer->symbol}),
                         (int64_t)pointer->value);
    return (struct value){node, plus((int64_t)pointer->value, bias)};
}

static bool read_table_slot(const struct function *function, struct value place, struct stored_pointer *pointer)
{
    return is_in_address_table(function, place) &&
           binary_pointer(function->binary, place.offset & low_bits(function->word_size * 8), pointer);
}

// A constant between instructions, such as the distance to the GOT on 32-bit powerpc.
static bool value_from_code(const struct function *function, struct value place, struct value *value)
{
    const struct section *section =
        place.node == NODE_ADDRESS ? image_section_around(function->binary->image, place.offset) : NULL;
    struct bytes bytes =
        section && (section->flags & SHF_EXECINSTR) ? binary_bytes(function->binary, place.offset) : (struct bytes){0};
    unsigned size = function->word_size;
    if (bytes.size >= size)
        *value = constant(sign_extend(load_unsigned(bytes.data, size, function->binary->big_endian), size * 8));
    return bytes.size >= size;
}

bool value_from_linker(struct function *function, struct value place, struct value *value)
{
    struct stored_pointer pointer;
    if (place.node == NODE_THREAD_DATA && function->abi->thread_data_is_below &&
        place.offset == thread_pointer_offset(function)) {
        *value = place; // the thread pointer points to itself
        return true;
    }
    if (!read_table_slot(function, place, &pointer))
        return value_from_code(function, place, value);
    if (pointer.relocation_type == function->abi->thread_offset_relocation)
        *value = value_of_pointer(function, &pointer, NODE_CONSTANT, minus(0, thread_pointer_offset(function)));
    else
        *value = value_of_pointer(function, &pointer, pointer.relocation_type ? NODE_ADDRESS : NODE_CONSTANT, 0);
    // Without a relocation the slot holds a number, or an address that the linker knew.
    if (value->node == NODE_CONSTANT && !pointer.relocation_type &&
        image_section_around(function->binary->image, pointer.value) &&
        (function->has_fixed_addresses || function->binary->is_kernel))
        value->node = NODE_ADDRESS;
    return true;
}

bool value_from_thread_call(struct function *function, struct value argument, struct value *value)
{
    struct stored_pointer pointer;
    if (!read_table_slot(function, argument, &pointer) || !pointer.relocation_type)
        return false;
    if (pointer.relocation_type == function->abi->thread_descriptor_relocation) {
        *value = value_of_pointer(function, &pointer, NODE_CONSTANT, minus(0, thread_pointer_offset(function)));
        return true;
    }
    // __tls_get_addr takes a module and an offset.
    if (pointer.relocation_type != function->abi->thread_module_relocation ||
        !read_table_slot(function, displaced(argument, function->word_size), &pointer))
        return false;
    if (!pointer.relocation_type)
        pointer.value = sign_extend(pointer.value, function->word_size * 8) + (uint64_t)function->abi->module_bias;
    *value = value_of_pointer(function, &pointer, NODE_THREAD_DATA, 0);
    return true;
}
