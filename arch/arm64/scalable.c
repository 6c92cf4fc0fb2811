// The loads and stores of SVE. Most move as many bytes as the machine's vectors hold, which the code does not say.
#include "arm64/memory.h"

enum addressing {
    IN_VECTOR_LENGTHS, // [x0, #1, mul vl]
    IN_BYTES,          // [x0, #16]
    SCALAR_INDEX,      // [x0, x1, lsl #2]
    VECTOR_INDEX,      // [x0, z1.s, sxtw #2]
    VECTOR_BASE,       // [z0.s, #4]
    VECTOR_AND_SCALAR, // [z0.s, x1]
};

struct scalable {
    const char *stem;      // what follows ld or st
    const char *extension; // of a vector index
    enum addressing addressing;
    unsigned memory_scale, element_scale, count, fixed_size;
    int immediate;
    bool is_load, is_signed, is_scaled, is_whole_register;
};

static void read_data_type(unsigned code, struct scalable *access)
{
    access->is_signed = code >> 2 > (code & 3);
    code = access->is_signed ? 15 - code : code;
    access->memory_scale = code >> 2;
    access->element_scale = code & 3;
}

// Several registers at once, or one without caching.
static void read_structures(uint32_t word, struct scalable *access)
{
    static const char *const stems[] = {"nt1", "2", "3", "4"};
    access->stem = stems[bits(word, 21, 2)];
    access->count = bits(word, 21, 2) + 1;
    access->immediate *= (int)access->count;
}

static void read_contiguous_load(uint32_t word, struct scalable *access)
{
    unsigned form = bits(word, 13, 3);
    access->addressing = form == 5 || form == 7 ? IN_VECTOR_LENGTHS : form == 1 ? IN_BYTES : SCALAR_INDEX;
    if (form >= 6) {
        read_structures(word, access);
    } else if (form <= 1) {
        access->stem = bits(word, 21, 1) ? "1ro" : "1rq";
        access->fixed_size = 16 << bits(word, 21, 1);
        access->immediate *= (int)access->fixed_size;
    } else {
        access->stem = form == 3 ? "ff1" : form == 5 && bits(word, 20, 1) ? "nf1" : "1";
        read_data_type(bits(word, 21, 4), access);
    }
}

static void read_vector_base(uint32_t word, struct scalable *access)
{
    access->addressing = VECTOR_BASE;
    access->immediate = (int)bits(word, 16, 5) << access->memory_scale;
}

// False for a prefetch.
static bool read_gather(uint32_t word, struct scalable *access)
{
    bool is_wide = bits(word, 30, 1), is_extended = !bits(word, 15, 1);
    if (!is_wide && !is_extended && bits(word, 22, 1)) {
        read_data_type(bits(word, 23, 2) << 2 | bits(word, 13, 2), access);
        access->stem = "1r";
        access->addressing = IN_BYTES;
        access->fixed_size = 1 << access->memory_scale;
        access->immediate = (int)bits(word, 16, 6) << access->memory_scale;
        return true;
    }
    access->element_scale = 2 + is_wide;
    access->is_signed = !bits(word, 14, 1);
    access->stem = bits(word, 13, 1) ? "ff1" : "1";
    if (is_extended || bits(word, 22, 1)) {
        access->addressing = VECTOR_INDEX;
        access->is_scaled = bits(word, 21, 1);
        access->extension = !is_extended ? "lsl" : bits(word, 22, 1) ? "sxtw" : "uxtw";
        return access->memory_scale <= access->element_scale && (access->memory_scale || !access->is_scaled);
    }
    if (bits(word, 21, 1)) {
        read_vector_base(word, access);
        return true;
    }
    access->stem = "nt1";
    access->addressing = VECTOR_AND_SCALAR;
    access->is_signed = !bits(word, 13, 2);
    return !bits(word, is_wide ? 13 : 14, 1);
}

static void read_store(uint32_t word, struct scalable *access)
{
    unsigned form = bits(word, 13, 3);
    if (form == 2 || form == 3 || form == 7) {
        access->addressing = form == 7 ? IN_VECTOR_LENGTHS : SCALAR_INDEX;
        if (form == 3 || (form == 7 && bits(word, 20, 1)))
            read_structures(word, access);
        else
            access->element_scale = bits(word, 21, 2);
    } else if (form == 5 && bits(word, 22, 1)) {
        access->element_scale = 3 - bits(word, 21, 1);
        read_vector_base(word, access);
    } else {
        access->element_scale = 3 - bits(word, 22, 1);
        access->addressing = form == 1 ? VECTOR_AND_SCALAR : VECTOR_INDEX;
        access->stem = form == 1 ? "nt1" : "1";
        access->is_scaled = bits(word, 21, 1);
        access->extension = form == 5 ? "lsl" : form == 6 ? "sxtw" : "uxtw";
    }
}

static bool read_scalable(uint32_t word, struct scalable *access)
{
    if ((word & 0x9e000000) != 0x84000000)
        return false;
    unsigned group = bits(word, 29, 2), scale = bits(word, 23, 2);
    *access = (struct scalable){.stem = "1",
                                .extension = "lsl",
                                .memory_scale = scale,
                                .element_scale = scale,
                                .count = 1,
                                .immediate = (int)sign_extend(word >> 16, 4),
                                .is_load = group != 3,
                                .is_scaled = true};
    if ((word & 0x01c0a000) == 0x01800000 && (group == 0 || group == 3)) {
        access->is_whole_register = true;
        access->memory_scale = 0;
        access->immediate = (int)sign_extend(bits(word, 16, 6) << 3 | bits(word, 10, 3), 9);
    } else if (group == 3) {
        read_store(word, access);
    } else if (group == 1) {
        read_contiguous_load(word, access);
    } else {
        return read_gather(word, access);
    }
    return true;
}

bool arm64_lift_scalable_memory(uint32_t word, struct lifted *lifted)
{
    struct scalable access;
    if (!read_scalable(word, &access))
        return false;
    struct instruction *instruction = &lifted->instruction;
    enum addressing addressing = access.addressing;
    unsigned base = bits(word, 5, 5), index = NO_REGISTER;
    int64_t scale = access.is_scaled ? 1 << access.memory_scale : 1;
    instruction->access = access.is_load ? ACCESS_LOAD : ACCESS_STORE;
    instruction->access_size = access.fixed_size ? access.fixed_size : UNKNOWN;
    instruction->base_register = arm64_register_name(addressing >= VECTOR_BASE ? 'z' : 'x', base);
    instruction->displacement = addressing == IN_BYTES || addressing == VECTOR_BASE ? access.immediate : 0;
    emit_clobber(lifted, REGISTER_SCRATCH);
    if (addressing == SCALAR_INDEX || addressing == VECTOR_AND_SCALAR) {
        index = general_register(word, 16);
        instruction->index_register = index == NO_REGISTER ? NULL : arm64_register_name('x', index);
    } else if (addressing == VECTOR_INDEX) {
        index = REGISTER_SCRATCH;
        instruction->index_register = arm64_register_name('z', bits(word, 16, 5));
    } else if (addressing == IN_VECTOR_LENGTHS && access.immediate) {
        index = REGISTER_SCRATCH;
    }
    emit(lifted, access.is_load ? OP_LOAD : OP_STORE, NO_REGISTER, addressing >= VECTOR_BASE ? REGISTER_SCRATCH : base,
         index, scale, instruction->displacement);
    emit_size(lifted, 1 << access.memory_scale, IS_FLOAT);
    if (addressing == IN_VECTOR_LENGTHS && access.immediate)
        instruction->displacement = UNKNOWN;
    return true;
}

static void print_address(uint32_t word, const struct scalable *access, struct text *operands)
{
    char element = "bhsd"[access->element_scale];
    unsigned base = bits(word, 5, 5), index = bits(word, 16, 5), shift = access->is_scaled ? access->memory_scale : 0;
    if (access->addressing >= VECTOR_BASE)
        text_format(operands, "[z%u.%c", base, element);
    else
        text_format(operands, "[%s", arm64_register_name('x', base));
    if (access->addressing == VECTOR_INDEX)
        text_format(operands, ", z%u.%c", index, element);
    else if (access->addressing == SCALAR_INDEX || access->addressing == VECTOR_AND_SCALAR)
        text_format(operands, ", %s", index == 31 ? "xzr" : arm64_register_name('x', index));
    else if (access->immediate)
        text_format(operands, ", #%d%s", access->immediate, access->addressing == IN_VECTOR_LENGTHS ? ", mul vl" : "");
    if (access->addressing == VECTOR_INDEX || access->addressing == SCALAR_INDEX) {
        if (shift)
            text_format(operands, ", %s #%u", access->extension, shift);
        else if (strcmp(access->extension, "lsl") != 0)
            text_format(operands, ", %s", access->extension);
    }
    text_add(operands, "]");
}

bool arm64_print_scalable_memory(uint32_t word, struct text *mnemonic, struct text *operands)
{
    struct scalable access;
    if (!read_scalable(word, &access))
        return false;
    text_add(mnemonic, access.is_load ? "ld" : "st");
    if (access.is_whole_register) {
        text_add(mnemonic, "r");
        text_format(operands, "%c%u, ", bits(word, 14, 1) ? 'z' : 'p', word & 31);
    } else {
        text_format(mnemonic, "%s%s%c", access.stem, access.is_signed ? "s" : "", "bhwd"[access.memory_scale]);
        for (unsigned i = 0; i < access.count; i++)
            text_format(operands, "%sz%u.%c", i ? ", " : "{", (word + i) & 31, "bhsd"[access.element_scale]);
        text_format(operands, "}, p%u%s, ", word >> 10 & 7, access.is_load ? "/z" : "");
    }
    print_address(word, &access, operands);
    return true;
}
