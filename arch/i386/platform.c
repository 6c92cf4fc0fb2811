#include "arch.h"

#include <elf.h>

static const int8_t perf_registers[] = {0, 2, 3, 1, 7, 6, 4, 5, 8};

const struct arch arch_i386 = {
    .name = "i386",
    .machines = "i386 i486 i586 i686 x86 ",
    .elf_machine = EM_386,
    .sibling_elf_machine = EM_X86_64,
    .address_size = 4,
    .cacheline_size = 64,
    .register_names = "ax bx cx dx si di bp sp ip flags cs ss ds es fs gs",
    .perf_registers = perf_registers,
    .dwarf_register_count = LENGTH(perf_registers),
    .perf_ip = 8,
    .dwarf_stack_pointer = 4,
    .dwarf_link_register = -1,
    .plt_header_size = 16,
    .plt_step = 16,
    .relative_relocation = R_386_RELATIVE,
};
