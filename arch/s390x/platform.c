#include "arch.h"

#include <elf.h>

const struct arch arch_s390x = {
    .name = "s390x",
    .machines = "s390 ",
    .elf_machine = EM_S390,
    .address_size = 8,
    .cacheline_size = 256,
    .register_names = "r0 r1 r2 r3 r4 r5 r6 r7 r8 r9 r10 r11 r12 r13 r14 r15 f0 f1 f2 f3 f4 f5 f6 f7 f8 f9 f10 f11 f12 "
                      "f13 f14 f15 mask pc",
    .dwarf_stack_pointer = -1,
    .dwarf_link_register = -1,
    .plt_header_size = 32,
    .plt_step = 32,
    .relative_relocation = R_390_RELATIVE,
};
