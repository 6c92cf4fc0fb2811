#include "arch.h"

#include <elf.h>

static const int8_t perf_registers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

const struct arch arch_arm = {
    .name = "arm",
    .machines = "arm ",
    .elf_machine = EM_ARM,
    .sibling_elf_machine = EM_AARCH64,
    .address_size = 4,
    .cacheline_size = 64,
    .has_thumb_bit = true,
    .register_names = "r0 r1 r2 r3 r4 r5 r6 r7 r8 r9 r10 fp ip sp lr pc",
    .perf_registers = perf_registers,
    .dwarf_register_count = LENGTH(perf_registers),
    .perf_ip = 15,
    .dwarf_stack_pointer = 13,
    .dwarf_link_register = 14,
    .return_address_mask = 0xfffffffe,
    .plt_header_size = 20,
    .plt_step = 12,
    .relative_relocation = R_ARM_RELATIVE,
};
