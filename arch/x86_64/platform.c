#include "arch.h"
#include "patching.h"

#include <elf.h>

static const int8_t perf_registers[] = {0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8};

// An entry is `jmp *slot(%rip)`, perhaps after `endbr64` and with a `bnd` prefix.
static size_t plt_slot(struct bytes code, uint64_t address, uint64_t *slot)
{
    size_t at = code.size >= 4 && !memcmp(code.data, "\xf3\x0f\x1e\xfa", 4) ? 4 : 0;
    at += at < code.size && code.data[at] == 0xf2;
    if (code.size < at + 6 || code.data[at] != 0xff || code.data[at + 1] != 0x25)
        return 0;
    *slot = address + at + 6 + sign_extend(load_u32(code.data + at + 2, false), 32);
    return at + 6;
}

static void relocate(const struct relocation *relocation)
{
    uint64_t absolute = relocation->target, relative = absolute - relocation->place;
    switch (relocation->type) {
    case R_X86_64_64: relocation_store(relocation, 8, UINT64_MAX, absolute); break;
    case R_X86_64_32:
    case R_X86_64_32S: relocation_store(relocation, 4, UINT32_MAX, absolute); break;
    case R_X86_64_PC64: relocation_store(relocation, 8, UINT64_MAX, relative); break;
    case R_X86_64_PC32:
    case R_X86_64_PLT32: relocation_store(relocation, 4, UINT32_MAX, relative); break;
    default: break;
    }
}

static const struct sampler samplers[] = {
    {"ibs_op", NULL, "perf record -a -e ibs_op//", "perf mem record -a"},
    {"cpu", "AuthenticAMD HygonGenuine "},
    {"cpu", NULL, "perf record -e cycles:pp, or perf mem record", "perf mem record --sample-cpu",
     .needs_precise_events = true},
    {0},
};

const struct arch arch_x86_64 = {
    .name = "x86_64",
    .machines = "x86_64 amd64 ",
    .elf_machine = EM_X86_64,
    .sibling_elf_machine = EM_386,
    .address_size = 8,
    .cacheline_size = 64,
    .instructions = &x86_64_instructions,
    .samplers = samplers,
    .register_names = "ax bx cx dx si di bp sp ip flags cs ss ds es fs gs r8 r9 r10 r11 r12 r13 r14 r15",
    .perf_registers = perf_registers,
    .dwarf_register_count = LENGTH(perf_registers),
    .perf_ip = 8,
    .dwarf_stack_pointer = 7,
    .dwarf_link_register = -1,
    .plt_slot = plt_slot,
    .plt_step = 8,
    .relative_relocation = R_X86_64_RELATIVE,
    .relocate = relocate,
    .kernel_link_address = 0xffffffff81000000,
    .patching = &x86_64_patching,
};
