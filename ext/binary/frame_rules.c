#include "binary/frame_rules.h"

#include "frame_chain.h"

#include <dwarf.h>

struct unwinder {
    pointer_map rules; // by address; NULL where there are none
    pointer_map kinds; // the same, by a hash of their contents
    struct arena arena;
};

void unwinder_free(struct unwinder *unwinder)
{
    if (!unwinder)
        return;
    map_free(&unwinder->rules);
    map_free(&unwinder->kinds);
    arena_free(&unwinder->arena);
    free(unwinder);
}

static const struct expression *keep_expression(struct arena *arena, const Dwarf_Op *operations, size_t count)
{
    struct expression *expression = arena_allocate(arena, sizeof *expression + count * sizeof *operations);
    if (!expression)
        return NULL;
    expression->count = count;
    memcpy(expression->operations, operations, count * sizeof *operations);
    return expression;
}

static bool is_small(uint64_t offset)
{
    return (int64_t)offset == (int32_t)offset;
}

static struct register_rule frame_address_rule(struct arena *arena, const Dwarf_Op *operations, size_t count)
{
    if (count == 1 && operations->atom == DW_OP_bregx && operations->number < MOST_UNWOUND_REGISTERS &&
        is_small(operations->number2))
        return (struct register_rule){operations->number, (int32_t)operations->number2};
    return (struct register_rule){.expression = keep_expression(arena, operations, count)};
}

static struct register_rule saved_register_rule(struct arena *arena, unsigned number, const Dwarf_Op *operations,
                                                size_t count)
{
    if (count == 2 && operations[0].atom == DW_OP_call_frame_cfa && operations[1].atom == DW_OP_plus_uconst &&
        is_small(operations[1].number))
        return (struct register_rule){number, (int32_t)operations[1].number};
    return (struct register_rule){number, .expression = keep_expression(arena, operations, count)};
}

// Room for the most rules that a frame can have.
union rules_room {
    struct frame_rules rules;
    char bytes[sizeof(struct frame_rules) + MOST_UNWOUND_REGISTERS * sizeof(struct register_rule)];
};

static size_t size_of_rules(const struct frame_rules *rules)
{
    return sizeof *rules + rules->count * sizeof *rules->registers;
}

// Only their expressions go in the arena.
static bool read_rules(Dwarf_Frame *frame, const struct arch *arch, struct arena *arena, union rules_room *room)
{
    Dwarf_Op *operations, operation_room[3];
    size_t count;
    if (!frame || dwarf_frame_cfa(frame, &operations, &count) || !count)
        return false;
    memset(room, 0, sizeof *room);
    struct frame_rules *rules = &room->rules;
    rules->frame_address = frame_address_rule(arena, operations, count);
    unsigned return_register = dwarf_frame_info(frame, NULL, NULL, &rules->is_signal_frame);
    if (return_register >= arch->dwarf_register_count)
        return false;
    rules->return_register = return_register;
    for (unsigned number = 0; number < arch->dwarf_register_count; number++) {
        if (arch->perf_registers[number] < 0 ||
            dwarf_frame_register(frame, (int)number, operation_room, &operations, &count))
            continue;
        // libdw has a rule for the stack pointer in every frame: that it becomes the frame's address.
        bool is_usual = count == 2 && operations[0].atom == DW_OP_call_frame_cfa &&
                        operations[1].atom == DW_OP_stack_value && (int)number == arch->dwarf_stack_pointer;
        if (count && !is_usual)
            rules->registers[rules->count++] = saved_register_rule(arena, number, operations, count);
        else if (!count && operations && number == return_register)
            rules->is_outermost = true;
    }
    return !memory_failed();
}

// A program has few kinds of frame, so its addresses share rules, which then stay in the processor's cache.
static const struct frame_rules *share_rules(struct unwinder *unwinder, const struct frame_rules *rules)
{
    uint64_t hash = hash_bytes(rules, size_of_rules(rules), 0);
    struct pointer_entry *shared = map_put(&unwinder->kinds, &hash);
    if (shared && !shared->value)
        shared->value = arena_copy(&unwinder->arena, rules, size_of_rules(rules));
    return shared ? shared->value : NULL;
}

const struct frame_rules *binary_frame_rules(struct binary *binary, uint64_t address)
{
    if (!binary->unwinder)
        binary->unwinder = memory_zeroed(1, sizeof *binary->unwinder);
    if (!binary->unwinder)
        return NULL;
    const struct pointer_entry *known = map_get(&binary->unwinder->rules, &address);
    if (known)
        return known->value;
    Dwarf_Frame *frame AUTO_FREE = binary_frame_at(binary, address);
    union rules_room room;
    const struct frame_rules *rules = NULL;
    if (read_rules(frame, binary->arch, &binary->unwinder->arena, &room))
        rules = share_rules(binary->unwinder, &room.rules);
    if (!memory_failed())
        pointer_map_set(&binary->unwinder->rules, address, rules);
    return rules;
}

// libdw takes a table only as a section of an ELF file. This is the least such file; the table follows it.
struct table_file {
    Elf64_Ehdr header;
    Elf64_Shdr sections[3];
    char names[16];
};

static void put_in_byte_order(void *part, size_t size, Elf_Type type, unsigned order)
{
    Elf_Data data = {.d_buf = part, .d_type = type, .d_version = EV_CURRENT, .d_size = size};
    elf64_xlatetof(&data, &data, order);
}

static struct table_file *wrap_table(const struct loose_table *table)
{
    struct table_file *file = memory_zeroed(1, sizeof *file + table->bytes.size);
    if (!file)
        return NULL;
    unsigned order = table->big_endian ? ELFDATA2MSB : ELFDATA2LSB;
    *file =
        (struct table_file){.header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, order, EV_CURRENT},
                                       .e_type = ET_DYN,
                                       .e_machine = table->arch->elf_machine,
                                       .e_version = EV_CURRENT,
                                       .e_shoff = offsetof(struct table_file, sections),
                                       .e_ehsize = sizeof file->header,
                                       .e_shentsize = sizeof *file->sections,
                                       .e_shnum = LENGTH(file->sections),
                                       .e_shstrndx = 1},
                            .sections[1] = {.sh_type = SHT_STRTAB,
                                            .sh_offset = offsetof(struct table_file, names),
                                            .sh_size = sizeof file->names},
                            .sections[2] = {.sh_name = 1,
                                            .sh_type = SHT_PROGBITS,
                                            .sh_addr = table->address,
                                            .sh_offset = sizeof *file,
                                            .sh_size = table->bytes.size},
                            .names = "\0.eh_frame"};
    put_in_byte_order(&file->header, sizeof file->header, ELF_T_EHDR, order);
    put_in_byte_order(file->sections, sizeof file->sections, ELF_T_SHDR, order);
    memcpy(file + 1, table->bytes.data, table->bytes.size);
    return file;
}

const struct frame_rules *loose_table_rules(const struct loose_table *table, uint64_t address, struct arena *arena)
{
    elf_version(EV_CURRENT);
    struct table_file *file AUTO_FREE = wrap_table(table);
    Elf *elf = file ? elf_memory((char *)file, sizeof *file + table->bytes.size) : NULL;
    Dwarf_CFI *frames = elf ? dwarf_getcfi_elf(elf) : NULL;
    Dwarf_Frame *frame;
    const struct frame_rules *rules = NULL;
    if (frames && !dwarf_cfi_addrframe(frames, address, &frame)) {
        union rules_room room;
        if (read_rules(frame, table->arch, arena, &room))
            rules = arena_copy(arena, &room, size_of_rules(&room.rules));
        free(frame);
    }
    dwarf_cfi_end(frames);
    elf_end(elf);
    return rules;
}

const struct register_rule *frame_rule_for(const struct frame_rules *rules, unsigned number)
{
    for (size_t i = 0; i < rules->count; i++)
        if (rules->registers[i].number == number)
            return &rules->registers[i];
    return NULL;
}

enum return_address_place frame_return_address(const struct frame_rules *rules)
{
    if (!rules)
        return RETURN_ADDRESS_UNKNOWN;
    const struct register_rule *rule = frame_rule_for(rules, rules->return_register);
    bool is_in_register = !rule || (rule->expression && rule->expression->operations->atom == DW_OP_regx);
    return is_in_register && !rules->is_outermost ? RETURN_ADDRESS_IN_LINK_REGISTER : RETURN_ADDRESS_ELSEWHERE;
}

bool frame_has_own_space(const struct frame_rules *rules, const struct arch *arch)
{
    if (!rules)
        return false;
    const struct register_rule *base = &rules->frame_address;
    return base->expression || (int)base->number != arch->dwarf_stack_pointer || base->offset;
}

bool frame_is_chained(const struct frame_rules *rules, const struct arch *arch)
{
    const struct frame_chain *chain = frame_chain_of(arch);
    if (!rules || !chain)
        return false;
    if (chain->is_back_chain)
        return true;
    // On arm64 a frame is described from the stack pointer even when it has a record.
    if (!chain->record_ends_frame)
        return frame_rule_for(rules, chain->record_register);
    const struct register_rule *base = &rules->frame_address;
    if (!base->expression)
        return base->number == chain->record_register;
    return base->expression->operations->atom == DW_OP_breg0 + chain->record_register;
}
