#include "binary/patches.h"

#include "patching.h"

struct patching {
    struct patcher patcher;
    struct binary *binary;
    const struct section *section; // the last that was looked up
    const uint8_t **live;          // for each section, the bytes that ran, or NULL
};

static const struct section *code_section_at(const struct binary *binary, uint64_t address)
{
    const struct section *section = image_section_around(binary->image, address);
    if (!section || !section->data || !(section->flags & SHF_EXECINSTR))
        return NULL;
    return image_section_at(binary->image, address);
}

static bool holds(const struct section *section, uint64_t address, uint64_t size)
{
    return section && address - section->address < section->size &&
           size <= section->size - (address - section->address);
}

static uint8_t *writable(const struct section *section, uint64_t address)
{
    return (uint8_t *)section->data + (address - section->address);
}

// NULL unless the whole range is code.
static const struct section *enter(struct patching *patching, uint64_t address, uint64_t size)
{
    if (!holds(patching->section, address, 1))
        patching->section = code_section_at(patching->binary, address);
    return holds(patching->section, address, size) ? patching->section : NULL;
}

static struct code code_at(struct patcher *patcher, uint64_t address)
{
    struct patching *patching = (struct patching *)patcher;
    const struct section *section = enter(patching, address, 1);
    struct code code = {.address = address, .big_endian = patching->binary->big_endian};
    if (section)
        code.bytes = (struct bytes){writable(section, address), section->address + section->size - address};
    return code;
}

static bool find_mark(const struct binary *binary, const char *name, uint64_t *address)
{
    vector_each (mark, &binary->marks) {
        if (same_text(mark->name, name)) {
            *address = mark->address;
            return true;
        }
    }
    return false;
}

static struct code find_table(struct patcher *patcher, const char *name, const char *start, const char *stop)
{
    struct binary *binary = ((struct patching *)patcher)->binary;
    vector_each (section, &binary->image->sections)
        if (same_text(section->name, name))
            return binary_code(binary, section->address);
    uint64_t first, end;
    if (!find_mark(binary, start, &first) || !find_mark(binary, stop, &end))
        return (struct code){0};
    struct code table = binary_code(binary, first);
    if (end - first > table.bytes.size)
        return (struct code){0};
    table.bytes.size = end - first;
    return table;
}

static bool is_function(struct patcher *patcher, uint64_t address, const char *name)
{
    struct binary *binary = ((struct patching *)patcher)->binary;
    const struct import *import = image_import_at(binary->image, address);
    if (import)
        return same_text(import->name, name);
    const struct symbol_table *table = binary_symbols(binary);
    for (size_t i = vector_count_up_to(&table->aliases, address, address);
         i && table->aliases.items[i - 1].address == address; i--)
        if (same_text(table->aliases.items[i - 1].linkage_name, name))
            return true;
    const struct symbol *symbol = symbol_table_at(table, address);
    return symbol && same_text(symbol->linkage_name, name);
}

// False if the site's section was not recorded as it ran. The vmlinux takes all its changes at once, later.
static bool take_live_site(struct patching *patching, const struct section *section, uint64_t address, size_t size)
{
    const uint8_t *live = patching->live[section - patching->binary->image->sections.items];
    if (live && patching->binary->is_module)
        memcpy(writable(section, address), live + (address - section->address), size);
    return live;
}

static void write_site(struct patcher *patcher, uint64_t address, const uint8_t *bytes, size_t size)
{
    struct patching *patching = (struct patching *)patcher;
    const struct section *section = size ? enter(patching, address, size) : NULL;
    if (section && !take_live_site(patching, section, address, size))
        memmove(writable(section, address), bytes, size);
}

static void add_site(struct patcher *patcher, uint64_t address, size_t size, bool may_repeat)
{
    struct patching *patching = (struct patching *)patcher;
    const struct section *section = size ? enter(patching, address, size) : NULL;
    if (section && !take_live_site(patching, section, address, size))
        (void)vector_push(&patching->binary->uncertain_sites, (struct patch_site){address, address + size, may_repeat});
}

static void doubt_site(struct patcher *patcher, uint64_t address, size_t size)
{
    add_site(patcher, address, size, false);
}

static void doubt_repeated_site(struct patcher *patcher, uint64_t address, size_t size)
{
    add_site(patcher, address, size, true);
}

// Patches and relocations change a tenth or so of the bytes, so other code is easily told apart.
static bool resembles(const struct section *section, struct bytes live)
{
    enum { MOST_PROBES = 4096 };
    if (live.size < section->size)
        return false;
    size_t step = section->size / MOST_PROBES | 1, probes = 0, equal = 0;
    for (size_t at = 0; at < section->size; at += step) {
        probes++;
        equal += section->data[at] == live.data[at];
    }
    return equal * 2 > probes;
}

static void find_live_sections(struct patching *patching, const struct live_source *source)
{
    const struct image *image = patching->binary->image;
    vector_each (section, &image->sections) {
        struct bytes live =
            section->flags & SHF_EXECINSTR ? source->section(source->context, section) : (struct bytes){0};
        if (live.size && code_section_at(patching->binary, section->address) == section && resembles(section, live))
            patching->live[section - image->sections.items] = live.data;
    }
}

// The end of a field around `at` that differs only by the slide; or `at`. Per-CPU addresses move the other way.
static size_t end_of_moved_address(const struct section *section, const uint8_t *live, size_t at, uint32_t slide,
                                   bool big_endian)
{
    enum { FIELD = 4 };
    for (size_t start = at < FIELD ? 0 : at - (FIELD - 1); start <= at && start + FIELD <= section->size; start++) {
        uint32_t change = load_u32(live + start, big_endian) - load_u32(section->data + start, big_endian);
        if (change == slide || change == -slide)
            return start + FIELD;
    }
    return at;
}

// Addresses stay the linker's, so that they still lead to variables and tables.
static void take_live_section(const struct section *section, const uint8_t *live, uint32_t slide, bool big_endian)
{
    uint8_t *bytes = writable(section, section->address);
    for (size_t at = 0; at < section->size;) {
        if (at + sizeof(uint64_t) <= section->size && load_u64(bytes + at, false) == load_u64(live + at, false)) {
            at += sizeof(uint64_t);
            continue;
        }
        size_t end = bytes[at] == live[at] ? at : end_of_moved_address(section, live, at, slide, big_endian);
        if (end == at)
            bytes[end++] = live[at];
        at = end;
    }
}

static void patch_entries(struct patching *patching, const struct patching_rules *rules)
{
    struct patcher *patcher = &patching->patcher;
    if (!rules->patch_entry || (!tracer_table(patcher).bytes.size &&
                                !find_table(patcher, "__patchable_function_entries", NULL, NULL).bytes.size))
        return;
    vector_each (symbol, &binary_symbols(patching->binary)->symbols) {
        struct code function = code_at(patcher, symbol->address);
        if (function.bytes.size > symbol->size)
            function.bytes.size = symbol->size;
        if (symbol->is_code)
            rules->patch_entry(patcher, &function);
    }
}

void binary_patch(struct binary *binary, const struct live_source *live)
{
    const struct image *image = binary->image;
    const uint8_t **live_sections AUTO_FREE = memory_zeroed(image->sections.count, sizeof *live_sections);
    struct patching patching = {
        {binary->boot_facts, find_table, code_at, is_function, write_site, doubt_site, doubt_repeated_site},
        binary,
        .live = live_sections};
    if (!live_sections)
        return;
    if (live)
        find_live_sections(&patching, live);
    const struct patching_rules *rules = binary->arch->patching;
    if (rules) {
        binary_symbols(binary); // for its marks
        rules->patch_sites(&patching.patcher);
        patch_entries(&patching, rules);
    }
    for (size_t i = 0; live && !binary->is_module && i < image->sections.count; i++)
        if (live_sections[i])
            take_live_section(&image->sections.items[i], live_sections[i], live->slide, binary->big_endian);
}

void binary_rewrite(struct binary *binary, uint64_t address, struct bytes bytes)
{
    const struct section *section = code_section_at(binary, address);
    if (!holds(section, address, bytes.size))
        return;
    memcpy(writable(section, address), bytes.data, bytes.size);
    (void)vector_push(&binary->rewritten, (struct patch_site){address, address + bytes.size});
}

void binary_doubt(struct binary *binary, uint64_t address, uint64_t size)
{
    (void)vector_push(&binary->uncertain_sites, (struct patch_site){address, address + size});
}

static bool was_rewritten(const struct binary *binary, const struct patch_site *site)
{
    size_t count = vector_count_up_to(&binary->rewritten, start, site->start);
    return count && binary->rewritten.items[count - 1].end >= site->end;
}

void binary_finish_patching(struct binary *binary)
{
    struct patch_site *sites = binary->uncertain_sites.items;
    size_t kept = 0;
    if (!vector_sort_by(&binary->uncertain_sites, start) || !vector_sort_by(&binary->rewritten, start))
        return;
    vector_each (site, &binary->uncertain_sites) {
        if (was_rewritten(binary, site))
            continue;
        if (!kept || site->start >= sites[kept - 1].end)
            sites[kept++] = *site;
        struct patch_site *merged = &sites[kept - 1];
        merged->may_repeat |= site->may_repeat;
        if (site->end > merged->end)
            merged->end = site->end;
    }
    binary->uncertain_sites.count = kept;
    vector_free(&binary->rewritten);
}
