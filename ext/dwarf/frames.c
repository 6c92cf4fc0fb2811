#include "dwarf/frames.h"

#include <dwarf.h>

bool frame_address_rule(struct debug_info *info, uint64_t address, uint64_t *reg, int64_t *offset)
{
    Dwarf_Frame *frame AUTO_FREE = debug_info_frame_at(info, address);
    Dwarf_Op *rule;
    size_t count;
    if (!frame || dwarf_frame_cfa(frame, &rule, &count) || count != 1 || rule->atom != DW_OP_bregx)
        return false;
    *reg = rule->number;
    *offset = (int64_t)rule->number2;
    return true;
}

// The 32-bit signed distance that is stored at `place`, added to `base`.
static uint64_t read_relative(const struct binary *binary, uint64_t place, uint64_t base)
{
    struct cursor cursor = cursor_over(binary_bytes(binary, place), binary->big_endian);
    return base + sign_extend(cursor_unsigned(&cursor, 4), 32);
}

// libdw does not tell the range of an entry of .eh_frame. Linkers write an index of them in .eh_frame_hdr: four bytes
// of version and encodings, a pointer, a count, and then sorted pairs of a function's start and its entry.
bool unwind_entry_at(struct binary *binary, uint64_t address, uint64_t *start, uint64_t *size)
{
    enum { COUNT_AT = 8, PAIRS_AT = 12, PAIR_SIZE = 8, ENTRY_START_AT = 8, ENTRY_SIZE_AT = 12 };
    static const uint8_t usual_form[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                         DW_EH_PE_datarel | DW_EH_PE_sdata4};
    GElf_Shdr header;
    if (!image_section_named(binary->image, ".eh_frame_hdr", &header))
        return false;
    uint64_t index = header.sh_addr, pairs = index + PAIRS_AT;
    struct bytes bytes = binary_bytes(binary, index);
    if (bytes.size < PAIRS_AT || memcmp(bytes.data, usual_form, sizeof usual_form) != 0)
        return false;

    uint64_t low = 0, high = load_unsigned(bytes.data + COUNT_AT, 4, binary->big_endian);
    while (low < high) {
        uint64_t middle = (low + high) / 2;
        if (read_relative(binary, pairs + middle * PAIR_SIZE, index) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (!low)
        return false;
    uint64_t pair = pairs + (low - 1) * PAIR_SIZE;
    uint64_t entry = read_relative(binary, pair + 4, index);
    *start = read_relative(binary, pair, index);
    *size = read_relative(binary, entry + ENTRY_SIZE_AT, 0);
    // An entry that gives the same start when it is read this way has the usual encoding.
    return read_relative(binary, entry + ENTRY_START_AT, entry + ENTRY_START_AT) == *start && address - *start < *size;
}
