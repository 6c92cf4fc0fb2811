#include "binary/binary.h"

#include "binary/debug_info.h"
#include "binary/pointers.h"
#include "binary/split_units.h"
#include "binary/unwind.h"

struct binary *binary_create(struct image *image, struct image *debug_image)
{
    struct binary *binary = memory_zeroed(1, sizeof *binary);
    if (!binary) {
        if (debug_image != image)
            image_free(debug_image);
        image_free(image);
        return NULL;
    }
    binary->lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    binary->image = image;
    binary->debug_image = debug_image || !image->has_dwarf ? debug_image : image;
    binary->arch = arch_of_elf(image->header.e_machine, image->address_size);
    binary->big_endian = image->big_endian;
    binary->is_module = image->header.e_type == ET_REL && image_find_section(image, ".modinfo", NULL);
    binary->is_kernel = image_find_section(image, ".modinfo", NULL) || image_find_section(image, "__ksymtab", NULL) ||
                        image_find_section(image, "__param", NULL);
    if (binary->is_kernel) {
        binary->btf = image_section_bytes(image, ".BTF");
        // A module that was built outside the kernel's tree has its own digest of the kernel's types.
        binary->base_btf = image_section_bytes(image, ".BTF.base");
    }
    return binary;
}

void binary_free(struct binary *binary)
{
    if (!binary)
        return;
    free(binary->go_table);
    unwinder_free(binary->unwinder);
    for (unsigned reader = 0; reader < MOST_READERS; reader++)
        debug_info_free(binary->debug_infos[reader]);
    pool_free(&binary->names);
    pointer_table_free(binary->pointers);
    symbol_table_free(&binary->symbols);
    vector_free(&binary->marks);
    vector_free(&binary->uncertain_sites);
    vector_free(&binary->rewritten);
    split_units_free(binary->split_units);
    image_free(binary->shared_debug_image);
    image_free(binary->symbol_image);
    if (binary->debug_image != binary->image)
        image_free(binary->debug_image);
    image_free(binary->image);
    free(binary);
}

bool binary_has_dwarf(const struct binary *binary)
{
    const struct image *debug = binary->debug_image;
    return debug && debug->has_dwarf && (binary->shared_debug_image || !image_needs_shared_file(debug));
}

bool binary_has_btf(const struct binary *binary)
{
    return binary->btf.size && (binary->base_btf.size || !binary->is_module);
}

bool binary_has_missed_unit(const struct binary *binary)
{
    return binary->split_units && binary->split_units->has_missed_unit;
}

uint64_t binary_memory_size(const struct binary *binary)
{
    uint64_t size = image_memory_size(binary->image) + image_memory_size(binary->shared_debug_image) +
                    image_memory_size(binary->symbol_image) + binary->symbols.symbols.count * sizeof(struct symbol);
    if (binary->debug_image != binary->image)
        size += image_memory_size(binary->debug_image);
    if (binary->split_units)
        size += binary->split_units->memory_size;
    for (unsigned reader = 0; reader < MOST_READERS; reader++)
        if (binary->debug_infos[reader])
            size += binary->debug_infos[reader]->line_tables_size;
    return size;
}

const char *binary_keep_name(struct binary *binary, const char *name)
{
    pthread_mutex_lock(&binary->lock);
    const char *kept = pool_printable(&binary->names, name);
    pthread_mutex_unlock(&binary->lock);
    return kept;
}

struct bytes binary_bytes(const struct binary *binary, uint64_t address)
{
    return image_bytes_at(binary->image, address);
}

struct code binary_code(struct binary *binary, uint64_t address)
{
    return (struct code){binary_bytes(binary, address), address, binary->big_endian};
}

const struct patch_site *binary_uncertain_site(const struct binary *binary, uint64_t address)
{
    size_t count = vector_count_up_to(&binary->uncertain_sites, start, address);
    const struct patch_site *site = count ? &binary->uncertain_sites.items[count - 1] : NULL;
    return site && address < site->end ? site : NULL;
}

bool binary_decode(struct binary *binary, uint64_t address, struct instruction *instruction)
{
    enum { LONGEST_INSTRUCTION = 16 };
    struct code code = {image_some_bytes_at(binary->image, address, LONGEST_INSTRUCTION), address, binary->big_endian};
    if (!code.bytes.size || !binary->arch->instructions)
        return false;
    binary->arch->instructions->decode(&code, instruction);
    return true;
}
