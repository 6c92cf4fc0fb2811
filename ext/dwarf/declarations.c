// Where things are declared, and what a class declares besides its data.
#include "dwarf/reader.h"

// A split unit's files are in the line table of its skeleton.
static Dwarf_Die unit_with_files(const struct debug_info *info, Dwarf_Die unit)
{
    if (dwarf_hasattr(&unit, DW_AT_stmt_list))
        return unit;
    vector_each (entry, &info->units) {
        const struct unit *known = entry->value;
        if (known && known->entries.addr == unit.addr)
            return known->skeleton;
    }
    return unit;
}

static void read_file(struct type_store *store, Dwarf_Die *die, struct text *path)
{
    struct debug_info *info = catalog_of(store)->debug_info;
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    Dwarf_Die unit;
    if (dwarf_formudata(dwarf_attr_integrate(die, DW_AT_decl_file, &attribute), &number) ||
        !dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL))
        return;
    unit = unit_with_files(info, unit);
    const struct line_table *table = debug_info_line_table(info, &unit);
    if (!table || number >= table->files.count || !table->files.items[number].name)
        return;
    const struct source_file *file = &table->files.items[number];
    if (file->folder && *file->name != '/')
        text_format(path, "%s/", file->folder);
    text_add(path, file->name);
}

void read_type_file(struct type *type, struct text *path)
{
    read_file(type->store, &origin_of(type)->named_die, path);
}

void read_variable_file(struct type_store *store, const struct variable_piece *piece, struct text *path)
{
    Dwarf_Die die = {.addr = piece->origin[0], .cu = piece->origin[1]};
    read_file(store, &die, path);
}

bool has_destructor(struct type *type)
{
    die_each_child (child, &origin_of(type)->die) {
        const char *name = dwarf_tag(&child) == DW_TAG_subprogram ? dwarf_diename(&child) : NULL;
        if (name && *name == '~')
            return true;
    }
    return false;
}
