// The tables of the kernel's arch/x86/kernel/alternative.c, jump_label.c, static_call.c and ftrace.c.
#include "patching.h"

#include "timing.h"

enum { CALL = 0xe8, JUMP = 0xe9, LOCK = 0xf0, DS = 0x3e, BRANCH_SIZE = 5 };
enum { FEATURE_ALWAYS = 3 * 32 + 21, FEATURE_XENPV = 8 * 32 + 16 };

static void write_nops(struct patcher *patcher, uint64_t address, size_t size)
{
    static const uint8_t nops[][8] = {
        {0x90},
        {0x66, 0x90},
        {0x0f, 0x1f, 0x00},
        {0x0f, 0x1f, 0x40, 0x00},
        {0x0f, 0x1f, 0x44, 0x00, 0x00},
        {0x66, 0x0f, 0x1f, 0x44, 0x00, 0x00},
        {0x0f, 0x1f, 0x80, 0x00, 0x00, 0x00, 0x00},
        {0x0f, 0x1f, 0x84, 0x00, 0x00, 0x00, 0x00, 0x00},
    };
    while (size) {
        size_t piece = size < LENGTH(nops) ? size : LENGTH(nops);
        patcher->write(patcher, address, nops[piece - 1], piece);
        address += piece;
        size -= piece;
    }
}

// "If the processor has this feature, or lacks it, put those bytes here."
struct alternative {
    uint64_t address;
    size_t size;
    struct code replacement;
    unsigned feature;
    bool is_negated, is_direct_call;
};

// An entry has 14 bytes from Linux 6.3, 12 from 5.13, and 13 before.
static struct alternative read_alternative(struct patcher *patcher, const struct code *table, size_t at,
                                           size_t entry_size)
{
    enum { FEATURE = 8, NEGATED = 1, DIRECT_CALL = 2, OLD_NEGATED = 0x8000 };
    const uint8_t *entry = table->bytes.data + at, *sizes = entry + (entry_size == 14 ? 12 : 10);
    unsigned feature = load_u16(entry + FEATURE, false), flags = entry_size == 14 ? load_u16(entry + 10, false) : 0;
    struct alternative alternative = {table_address(table, at),
                                      sizes[0],
                                      patcher->code_at(patcher, table_address(table, at + 4)),
                                      feature & ~OLD_NEGATED,
                                      (flags & NEGATED) || (feature & OLD_NEGATED),
                                      flags & DIRECT_CALL};
    if (alternative.replacement.bytes.size < sizes[1] || sizes[1] > sizes[0])
        alternative.size = 0;
    alternative.replacement.bytes.size = sizes[1];
    return alternative;
}

// The one by which the first few entries all lead to code; 0 if there is none.
static size_t alternative_entry_size(struct patcher *patcher, const struct code *table)
{
    enum { CHECKED_ENTRIES = 16 };
    for (size_t size = 14; size >= 12; size--) {
        bool fits = table->bytes.size % size == 0;
        for (size_t at = 0; fits && at < table->bytes.size && at < size * CHECKED_ENTRIES; at += size)
            fits = patcher->code_at(patcher, table_address(table, at)).bytes.size;
        if (fits)
            return size;
    }
    return 0;
}

enum verdict { SKIPPED, APPLIED, MAY_BE_APPLIED };

// Xen starts a paravirtual guest without the decompressor, which is what moves a kernel.
static enum verdict judge(const struct patcher *patcher, const struct alternative *alternative)
{
    if (alternative->feature == FEATURE_ALWAYS)
        return alternative->is_negated ? SKIPPED : APPLIED;
    if (alternative->feature == FEATURE_XENPV && patcher->facts.has_moved)
        return alternative->is_negated ? APPLIED : SKIPPED;
    return MAY_BE_APPLIED;
}

static bool can_be_copied(struct code code)
{
    struct instruction instruction;
    while (code.bytes.size) {
        if (!x86_64_instructions.decode(&code, &instruction) || instruction.branch_target != UNKNOWN ||
            same_text(instruction.base_register, "rip"))
            return false;
        code.bytes = (struct bytes){code.bytes.data + instruction.size, code.bytes.size - instruction.size};
    }
    return true;
}

static void apply(struct patcher *patcher, const struct alternative *alternative)
{
    struct bytes bytes = alternative->replacement.bytes;
    patcher->write(patcher, alternative->address, bytes.data, bytes.size);
    write_nops(patcher, alternative->address + bytes.size, alternative->size - bytes.size);
}

// The alternatives of one site, of which the last that applies counts.
struct alternative_choice {
    uint64_t address;
    size_t size;
    bool is_uncertain, drops_original, may_repeat;
    struct alternative stand_in; // of size 0 to keep the file's bytes
};

static void weigh(struct patcher *patcher, struct alternative_choice *choice, const struct alternative *alternative)
{
    enum verdict verdict = judge(patcher, alternative);
    if (alternative->size > choice->size)
        choice->size = alternative->size;
    if (verdict == SKIPPED)
        return;
    bool is_usable = !alternative->is_direct_call && can_be_copied(alternative->replacement);
    choice->is_uncertain = verdict != APPLIED || !is_usable;
    choice->may_repeat |= x86_64_timing.describe(&alternative->replacement).is_repeated;
    choice->drops_original |= verdict == APPLIED;
    // A paravirtual call, or the test in static_cpu_has, never stays. It would also be a poor stand-in.
    if (is_usable && choice->drops_original)
        choice->stand_in = *alternative;
}

static void settle(struct patcher *patcher, const struct alternative_choice *choice)
{
    if (choice->stand_in.size)
        apply(patcher, &choice->stand_in);
    if (choice->is_uncertain && choice->may_repeat)
        patcher->doubt_repeated(patcher, choice->address, choice->size);
    else if (choice->is_uncertain)
        patcher->doubt(patcher, choice->address, choice->size);
}

static void patch_alternatives(struct patcher *patcher)
{
    struct code table = patcher->table(patcher, ".altinstructions", NULL, NULL);
    size_t entry_size = alternative_entry_size(patcher, &table);
    if (!entry_size)
        return;
    struct alternative_choice choice = {0};
    table_each_entry (at, table, entry_size) {
        struct alternative alternative = read_alternative(patcher, &table, at, entry_size);
        if (alternative.address != choice.address) {
            settle(patcher, &choice);
            choice = (struct alternative_choice){alternative.address};
        }
        if (alternative.size)
            weigh(patcher, &choice, &alternative);
    }
    settle(patcher, &choice);
}

// Until Linux 6.8. An entry has the address, the operation and the size.
static void doubt_paravirtual_calls(struct patcher *patcher)
{
    enum { ENTRY_SIZE = 16, SITE_SIZE = 9 };
    struct code table = patcher->table(patcher, ".parainstructions", NULL, NULL);
    // The last entry has no padding.
    for (size_t at = 0; at + SITE_SIZE < table.bytes.size; at += ENTRY_SIZE)
        patcher->doubt(patcher, load_u64(table.bytes.data + at, false), table.bytes.data[at + SITE_SIZE]);
}

// Nearly all are plain, and decoding tens of thousands would take as long as the rest.
static size_t branch_size(const struct code *code)
{
    struct instruction instruction;
    if (!code->bytes.size)
        return 0;
    if (code->bytes.data[0] == CALL || code->bytes.data[0] == JUMP)
        return BRANCH_SIZE;
    x86_64_instructions.decode(code, &instruction);
    return instruction.size;
}

static void doubt_branches(struct patcher *patcher, struct code table, size_t entry_size)
{
    table_each_entry (at, table, entry_size) {
        struct code site = patcher->code_at(patcher, table_address(&table, at));
        patcher->doubt(patcher, site.address, branch_size(&site));
    }
}

static void doubt_static_calls(struct patcher *patcher)
{
    enum { ENTRY_SIZE = 8 };
    doubt_branches(
        patcher, patcher->table(patcher, ".static_call_sites", "__start_static_call_sites", "__stop_static_call_sites"),
        ENTRY_SIZE);
    struct code trampolines =
        patcher->table(patcher, ".static_call.text", "__static_call_text_start", "__static_call_text_end");
    patcher->doubt(patcher, trampolines.address, trampolines.bytes.size);
}

static bool starts_with_byte(struct patcher *patcher, uint64_t address, uint8_t byte)
{
    struct code code = patcher->code_at(patcher, address);
    return code.bytes.size && code.bytes.data[0] == byte;
}

static void remove_tracer_calls(struct patcher *patcher)
{
    struct code table = tracer_table(patcher);
    table_each_entry (at, table, sizeof(uint64_t)) {
        uint64_t address = load_u64(table.bytes.data + at, false);
        if (starts_with_byte(patcher, address, CALL))
            write_nops(patcher, address, BRANCH_SIZE);
    }
}

// Those of functions that no pointer leads to.
static void remove_landing_pads(struct patcher *patcher)
{
    enum { ENDBR = 0xf3, ENDBR_SIZE = 4 };
    struct code table = patcher->table(patcher, ".ibt_endbr_seal", NULL, NULL);
    table_each_entry (at, table, sizeof(int32_t))
        if (starts_with_byte(patcher, table_address(&table, at), ENDBR))
            write_nops(patcher, table_address(&table, at), ENDBR_SIZE);
}

static void remove_locks(struct patcher *patcher)
{
    struct code table = patcher->table(patcher, ".smp_locks", NULL, NULL);
    table_each_entry (at, table, sizeof(int32_t))
        if (starts_with_byte(patcher, table_address(&table, at), LOCK))
            patcher->write(patcher, table_address(&table, at), &(uint8_t){DS}, 1);
}

static void patch_sites(struct patcher *patcher)
{
    doubt_branches(patcher, patcher->table(patcher, ".return_sites", NULL, NULL), sizeof(int32_t));
    doubt_branches(patcher, patcher->table(patcher, ".retpoline_sites", NULL, NULL), sizeof(int32_t));
    doubt_branches(patcher, jump_label_table(patcher), JUMP_LABEL_ENTRY_SIZE);
    doubt_static_calls(patcher);
    doubt_paravirtual_calls(patcher);
    patch_alternatives(patcher);
    remove_tracer_calls(patcher);
    remove_landing_pads(patcher);
    if (patcher->facts.has_one_cpu)
        remove_locks(patcher);
}

const struct patching_rules x86_64_patching = {patch_sites};
