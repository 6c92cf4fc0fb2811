// The tables of the kernel's arch/arm64/kernel/alternative.c and jump_label.c, and what its ftrace.c does at boot.
#include "patching.h"

enum { WORD = 4 };
static const uint32_t nop = 0xd503201f, bti_c = 0xd503245f, mov_x9_x30 = 0xaa1e03e9;

static void patch_sites(struct patcher *patcher)
{
    enum { ALTERNATIVE_ENTRY_SIZE = 12, SITE_SIZE = 10 };
    struct code table = patcher->table(patcher, ".altinstructions", "__alt_instructions", "__alt_instructions_end");
    table_each_entry (at, table, ALTERNATIVE_ENTRY_SIZE)
        patcher->doubt(patcher, table_address(&table, at), table.bytes.data[at + SITE_SIZE]);
    table = jump_label_table(patcher);
    table_each_entry (at, table, JUMP_LABEL_ENTRY_SIZE)
        patcher->doubt(patcher, table_address(&table, at), WORD);
}

// The compiler leaves two nops, and the first comes to save the link register.
static void patch_entry(struct patcher *patcher, const struct code *function)
{
    struct cursor words = cursor_over(function->bytes, false);
    uint64_t address = function->address;
    uint32_t first = cursor_u32(&words);
    if (first == bti_c) {
        first = cursor_u32(&words);
        address += WORD;
    }
    uint8_t bytes[WORD];
    store_unsigned(bytes, WORD, false, mov_x9_x30);
    if (first == nop && cursor_u32(&words) == nop)
        patcher->write(patcher, address, bytes, WORD);
}

const struct patching_rules arm64_patching = {patch_sites, patch_entry};
