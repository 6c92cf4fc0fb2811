// The tables of a 64-bit kernel's arch/powerpc/lib/feature-fixups.c and jump_label.c, and what its ftrace.c does at
// boot.
#include "patching.h"

enum { WORD = 4, FIELD = 8 };
static const uint32_t nop = 0x60000000, mflr_r0 = 0x7c0802a6;

// A distance counts from the start of its entry.
static uint64_t fixup_address(const struct code *table, size_t entry, size_t field)
{
    return table->address + entry + load_u64(table->bytes.data + entry + field * FIELD, table->big_endian);
}

static struct code fixup_table(struct patcher *patcher, const char *name)
{
    LOCAL_TEXT(start);
    LOCAL_TEXT(stop);
    text_format(&start, "__start_%s", name);
    text_format(&stop, "__stop_%s", name);
    return patcher->table(patcher, name, text_string(&start), text_string(&stop));
}

// An entry has a mask and a value of features, and then the bounds of the site and of its replacement.
static void doubt_feature_sections(struct patcher *patcher, const char *name)
{
    enum { START = 2, END = 3, ENTRY_SIZE = 6 * FIELD };
    struct code table = fixup_table(patcher, name);
    table_each_entry (at, table, ENTRY_SIZE) {
        uint64_t start = fixup_address(&table, at, START);
        patcher->doubt(patcher, start, fixup_address(&table, at, END) - start);
    }
}

static void patch_sites(struct patcher *patcher)
{
    static const struct {
        const char *name;
        size_t instructions;
    } barriers[] = {{"__lwsync_fixup", 1},           {"__barrier_nospec_fixup", 1}, {"__stf_entry_barrier_fixup", 3},
                    {"__stf_exit_barrier_fixup", 6}, {"__uaccess_flush_fixup", 4},  {"__entry_flush_fixup", 3},
                    {"__scv_entry_flush_fixup", 3},  {"__rfi_flush_fixup", 3}};
    doubt_feature_sections(patcher, "__ftr_fixup");
    doubt_feature_sections(patcher, "__mmu_ftr_fixup");
    doubt_feature_sections(patcher, "__fw_ftr_fixup");
    for (size_t i = 0; i < LENGTH(barriers); i++) {
        struct code table = fixup_table(patcher, barriers[i].name);
        table_each_entry (at, table, FIELD)
            patcher->doubt(patcher, fixup_address(&table, at, 0), barriers[i].instructions * WORD);
    }
    struct code table = jump_label_table(patcher);
    table_each_entry (at, table, JUMP_LABEL_ENTRY_SIZE)
        patcher->doubt(patcher, table_address(&table, at), WORD);
}

static void write_word(struct patcher *patcher, const struct code *function, size_t at, uint32_t word)
{
    uint8_t bytes[WORD];
    store_unsigned(bytes, WORD, function->big_endian, word);
    patcher->write(patcher, function->address + at, bytes, WORD);
}

// `mflr r0; bl _mcount` loses its call, and a pair of nops gains the `mflr`. Code to set up r2 may come first.
static void patch_entry(struct patcher *patcher, const struct code *function)
{
    enum { FARTHEST = 4 * WORD };
    const uint32_t call_mask = 0xfc000003, call = 0x48000001;
    struct cursor words = cursor_over(function->bytes, function->big_endian);
    uint32_t before = cursor_u32(&words);
    for (size_t at = WORD; at <= FARTHEST && cursor_left(&words); at += WORD) {
        uint32_t word = cursor_u32(&words);
        uint64_t target = function->address + at + sign_extend(word & ~call_mask, 26);
        if ((word & call_mask) == call && patcher->is_function(patcher, target, "_mcount"))
            write_word(patcher, function, at, nop);
        if (before == nop && word == nop && (at == WORD || at == (size_t)3 * WORD)) {
            write_word(patcher, function, at - WORD, mflr_r0);
            return;
        }
        before = word;
    }
}

const struct patching_rules powerpc_patching = {patch_sites, patch_entry};
