#include "arch.h"
#include "patching.h"

#include <elf.h>

static const int8_t perf_registers[] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15,
                                        16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31};

// An entry is `adrp x16, page; ldr x17, [x16, #offset]`, perhaps after a `bti c`.
static size_t plt_slot(struct bytes code, uint64_t address, uint64_t *slot)
{
    const uint32_t bti_c = 0xd503245f;
    struct cursor cursor = cursor_over(code, false);
    uint32_t page = cursor_u32(&cursor);
    if (page == bti_c) {
        page = cursor_u32(&cursor);
        address += 4;
    }
    uint32_t load = cursor_u32(&cursor);
    if ((page & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
        return 0;
    uint64_t pages = sign_extend(bits(page, 5, 19) << 2 | bits(page, 29, 2), 21);
    *slot = (address & ~0xfffULL) + (pages << 12) + bits(load, 10, 12) * 8;
    return cursor.at - code.data;
}

static void relocate(const struct relocation *relocation)
{
    uint64_t absolute = relocation->target, relative = absolute - relocation->place, in_page = absolute & 0xfff;
    uint64_t pages = (absolute >> 12) - (relocation->place >> 12);
    struct relocation code = *relocation;
    code.big_endian = false;
    switch (relocation->type) {
    case R_AARCH64_ABS64: relocation_store(relocation, 8, UINT64_MAX, absolute); break;
    case R_AARCH64_ABS32: relocation_store(relocation, 4, UINT32_MAX, absolute); break;
    case R_AARCH64_PREL64: relocation_store(relocation, 8, UINT64_MAX, relative); break;
    case R_AARCH64_PREL32: relocation_store(relocation, 4, UINT32_MAX, relative); break;
    case R_AARCH64_CALL26:
    case R_AARCH64_JUMP26: relocation_store(&code, 4, 0x3ffffff, relative >> 2); break;
    case R_AARCH64_CONDBR19: relocation_store(&code, 4, 0xffffe0, relative << 3); break;
    case R_AARCH64_TSTBR14: relocation_store(&code, 4, 0x7ffe0, relative << 3); break;
    case R_AARCH64_ADR_PREL_PG_HI21:
        relocation_store(&code, 4, 0x60ffffe0, bits(pages, 0, 2) << 29 | bits(pages, 2, 19) << 5);
        break;
    case R_AARCH64_ADD_ABS_LO12_NC:
    case R_AARCH64_LDST8_ABS_LO12_NC: relocation_store(&code, 4, 0x3ffc00, in_page << 10); break;
    case R_AARCH64_LDST16_ABS_LO12_NC: relocation_store(&code, 4, 0x3ffc00, in_page << 9); break;
    case R_AARCH64_LDST32_ABS_LO12_NC: relocation_store(&code, 4, 0x3ffc00, in_page << 8); break;
    case R_AARCH64_LDST64_ABS_LO12_NC: relocation_store(&code, 4, 0x3ffc00, in_page << 7); break;
    case R_AARCH64_LDST128_ABS_LO12_NC: relocation_store(&code, 4, 0x3ffc00, in_page << 6); break;
    default: break;
    }
}

static const struct sampler samplers[] = {
    {"arm_spe", NULL, "perf record -e arm_spe//",
     "perf record -e arm_spe/load_filter=1,store_filter=1,pa_enable=1,ts_enable=1/"},
    {0},
};

const struct arch arch_arm64 = {
    .name = "arm64",
    .machines = "aarch64 arm64 ",
    .elf_machine = EM_AARCH64,
    .sibling_elf_machine = EM_ARM,
    .address_size = 8,
    .cacheline_size = 64,
    .instructions = &arm64_instructions,
    .samplers = samplers,
    .register_names = "x0 x1 x2 x3 x4 x5 x6 x7 x8 x9 x10 x11 x12 x13 x14 x15 x16 x17 x18 x19 x20 x21 x22 x23 x24 x25 "
                      "x26 x27 x28 x29 lr sp pc",
    .perf_registers = perf_registers,
    .dwarf_register_count = LENGTH(perf_registers),
    .perf_ip = 32,
    .dwarf_stack_pointer = 31,
    .dwarf_link_register = 30,
    .return_address_mask = (1ULL << 48) - 1,
    .plt_slot = plt_slot,
    .plt_step = 4,
    .relative_relocation = R_AARCH64_RELATIVE,
    .growing_module_section = ".plt",
    .relocate = relocate,
    .kernel_header_size = 0x10000,
    .patching = &arm64_patching,
};
