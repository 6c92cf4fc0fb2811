#include "arch.h"
#include "patching.h"

#include <elf.h>

enum { DWARF_LINK = 65, PERF_NIP = 32, PERF_LINK = 36, MARKED_EVENT = 0x100 };

static const int8_t perf_registers[] = {0,        1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
                                        11,       12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
                                        22,       23, 24, 25, 26, 27, 28, 29, 30, 31, [32 ... DWARF_LINK - 1] = -1,
                                        PERF_LINK};

static uint64_t high_adjusted(uint64_t value)
{
    return (value + 0x8000) >> 16;
}

static void relocate(const struct relocation *relocation)
{
    uint64_t absolute = relocation->target, relative = absolute - relocation->place,
             in_toc = absolute - relocation->table_base;
    switch (relocation->type) {
    case R_PPC64_ADDR64: relocation_store(relocation, 8, UINT64_MAX, absolute); break;
    case R_PPC64_ADDR32: relocation_store(relocation, 4, UINT32_MAX, absolute); break;
    case R_PPC64_REL64: relocation_store(relocation, 8, UINT64_MAX, relative); break;
    case R_PPC64_REL32: relocation_store(relocation, 4, UINT32_MAX, relative); break;
    case R_PPC64_REL24: relocation_store(relocation, 4, 0x3fffffc, relative); break;
    case R_PPC64_REL14: relocation_store(relocation, 4, 0xfffc, relative); break;
    case R_PPC64_TOC: relocation_store(relocation, 8, UINT64_MAX, relocation->table_base); break;
    case R_PPC64_ADDR16_LO: relocation_store(relocation, 2, 0xffff, absolute); break;
    case R_PPC64_ADDR16_HA: relocation_store(relocation, 2, 0xffff, high_adjusted(absolute)); break;
    case R_PPC64_REL16_LO: relocation_store(relocation, 2, 0xffff, relative); break;
    case R_PPC64_REL16_HA: relocation_store(relocation, 2, 0xffff, high_adjusted(relative)); break;
    case R_PPC64_TOC16:
    case R_PPC64_TOC16_LO: relocation_store(relocation, 2, 0xffff, in_toc); break;
    case R_PPC64_TOC16_DS:
    case R_PPC64_TOC16_LO_DS: relocation_store(relocation, 2, 0xfffc, in_toc); break;
    case R_PPC64_TOC16_HA: relocation_store(relocation, 2, 0xffff, high_adjusted(in_toc)); break;
    default: break;
    }
}

// An id starts with the processor's version, in decimal. The description names the mode that it runs in, which may be
// that of an older one, and decides the kernel's driver.
static const struct sampler samplers[] = {
    {"cpu", "POWER4 POWER5 POWER6 POWER7 PPC970 Cell PA6T e5500 e6500 53, 56, 57, 58, 59, 60, 62, 63, 68, 69, 74, "},
    {"cpu", "POWER8 75, 76, 77, 102, ", "perf record -e cpu/mem_access/, or a marked event (pm_mrk_*)",
     "perf record -d -W --sample-cpu -e cpu/mem_access/", .marked_event_bit = MARKED_EVENT},
    {"cpu", NULL, "perf mem record, or a marked event (pm_mrk_*)",
     "perf record -d -W --sample-cpu -e cpu/mem-loads/ -e cpu/mem-stores/", .marked_event_bit = MARKED_EVENT},
    {0},
};

#define POWERPC                                                                                                        \
    .third_weight_is_pipeline_latency = true,                                                                          \
    .register_names = "r0 r1 r2 r3 r4 r5 r6 r7 r8 r9 r10 r11 r12 r13 r14 r15 r16 r17 r18 r19 r20 r21 r22 r23 r24 r25 " \
                      "r26 r27 r28 r29 r30 r31 nip msr orig_r3 ctr link xer ccr softe trap dar dsisr sier mmcra "      \
                      "mmcr0 mmcr1 mmcr2 mmcr3 sier2 sier3 pmc1 pmc2 pmc3 pmc4 pmc5 pmc6 sdar siar",                   \
    .perf_registers = perf_registers, .dwarf_register_count = LENGTH(perf_registers), .perf_ip = PERF_NIP,             \
    .dwarf_stack_pointer = 1, .dwarf_link_register = DWARF_LINK, .callchain_holds_link_register = true,                \
    .relative_relocation = R_PPC_RELATIVE, .relocate = relocate

const struct arch arch_powerpc64 = {
    .name = "powerpc64",
    .machines = "ppc64 powerpc64 ",
    .elf_machine = EM_PPC64,
    .sibling_elf_machine = EM_PPC,
    .address_size = 8,
    .cacheline_size = 128,
    .instructions = &powerpc64_instructions,
    .has_function_descriptors = true,
    .has_local_entries = true,
    .samplers = samplers,
    .growing_module_section = ".stubs",
    .kernel_link_address = 0xc000000000000000,
    .patching = &powerpc_patching,
    POWERPC,
};

const struct arch arch_powerpc32 = {
    .name = "powerpc",
    .machines = "ppc powerpc ",
    .elf_machine = EM_PPC,
    .sibling_elf_machine = EM_PPC64,
    .address_size = 4,
    .cacheline_size = 128,
    .instructions = &powerpc32_instructions,
    .growing_module_section = ".plt",
    POWERPC,
};
