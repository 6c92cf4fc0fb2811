// The tables of the kernel's arch/arm64/kernel/alternative.c and jump_label.c, and what its ftrace.c does at boot.
#include "patching.h"

enum { WORD = 4, BRANCH = 5 };
static const uint32_t nop = 0xd503201f, bti_c = 0xd503245f, mov_x9_x30 = 0xaa1e03e9;

static void write_word(struct patcher *patcher, uint64_t address, uint32_t word)
{
    uint8_t bytes[WORD];
    store_unsigned(bytes, WORD, false, word);
    patcher->write(patcher, address, bytes, WORD);
}

// A test for a feature is a branch that becomes a nop, and the code for most processors lies behind it: the LSE
// atomics, for one. `b.al` does the same as the branch, but leads the dataflow both ways.
static void open_both_ways(struct patcher *patcher, uint64_t address)
{
    const uint32_t b_al = 0x5400000e;
    struct cursor code = cursor_over(patcher->code_at(patcher, address).bytes, false);
    uint32_t word = cursor_u32(&code);
    int64_t distance = sign_extend(word, 26);
    if (word >> 26 == BRANCH && distance == sign_extend(distance, 19))
        write_word(patcher, address, b_al | bits(distance, 0, 19) << 5);
}

static void patch_sites(struct patcher *patcher)
{
    enum { ALTERNATIVE_ENTRY_SIZE = 12, SITE_SIZE = 10 };
    struct code table = patcher->table(patcher, ".altinstructions", "__alt_instructions", "__alt_instructions_end");
    table_each_entry (at, table, ALTERNATIVE_ENTRY_SIZE) {
        size_t size = table.bytes.data[at + SITE_SIZE];
        if (size == WORD)
            open_both_ways(patcher, table_address(&table, at));
        patcher->doubt(patcher, table_address(&table, at), size);
    }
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
    if (first == nop && cursor_u32(&words) == nop)
        write_word(patcher, address, mov_x9_x30);
}

const struct patching_rules arm64_patching = {patch_sites, patch_entry};
