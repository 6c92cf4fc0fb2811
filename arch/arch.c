#include "arch.h"

#include "base/text.h"

extern const struct arch arch_powerpc64, arch_powerpc32, arch_arm64, arch_x86_64, arch_arm, arch_i386, arch_s390x;

// A name that begins with another comes before it.
static const struct arch *const all[] = {&arch_powerpc64, &arch_powerpc32, &arch_arm64, &arch_x86_64,
                                         &arch_arm,       &arch_i386,      &arch_s390x};

static const struct arch unknown = {
    .name = "unknown", .address_size = 8, .cacheline_size = 64, .dwarf_stack_pointer = -1, .dwarf_link_register = -1};

bool starts_with_any(const char *text, const char *prefixes)
{
    for (const char *prefix = prefixes; text && *prefix; prefix += strcspn(prefix, " ") + 1)
        if (!strncmp(text, prefix, strcspn(prefix, " ")))
            return true;
    return false;
}

const struct arch *arch_of_machine(const char *uname_machine)
{
    for (size_t i = 0; i < LENGTH(all); i++)
        if (starts_with_any(uname_machine, all[i]->machines))
            return all[i];
    return &unknown;
}

const struct arch *arch_of_elf(uint16_t elf_machine, unsigned address_size)
{
    for (size_t i = 0; i < LENGTH(all); i++)
        if (all[i]->elf_machine == elf_machine && all[i]->address_size == address_size)
            return all[i];
    return &unknown;
}

bool arch_can_run(const struct arch *machine, const struct arch *program)
{
    return machine == program || machine == &unknown || program == &unknown ||
           machine->elf_machine == program->sibling_elf_machine;
}

void relocation_store(const struct relocation *relocation, unsigned size, uint64_t mask, uint64_t value)
{
    if (size > relocation->room)
        return;
    uint64_t kept = load_unsigned(relocation->bytes, size, relocation->big_endian) & ~mask;
    store_unsigned(relocation->bytes, size, relocation->big_endian, kept | (value & mask));
}
