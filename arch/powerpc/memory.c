#include "powerpc/memory.h"

#include <inttypes.h>

enum { LOAD = ACCESS_LOAD, STORE = ACCESS_STORE };
enum { STACK_REGISTER = 1, TABLE_REGISTER = 2, PACA_REGISTER = 13 };

// By primary opcode.
static const struct memory_form d_forms[64] = {
    [32] = {"lwz", LOAD, 4, GENERAL, 0},
    [33] = {"lwzu", LOAD, 4, GENERAL, UPDATES},
    [34] = {"lbz", LOAD, 1, GENERAL, 0},
    [35] = {"lbzu", LOAD, 1, GENERAL, UPDATES},
    [36] = {"stw", STORE, 4, GENERAL, 0},
    [37] = {"stwu", STORE, 4, GENERAL, UPDATES},
    [38] = {"stb", STORE, 1, GENERAL, 0},
    [39] = {"stbu", STORE, 1, GENERAL, UPDATES},
    [40] = {"lhz", LOAD, 2, GENERAL, 0},
    [41] = {"lhzu", LOAD, 2, GENERAL, UPDATES},
    [42] = {"lha", LOAD, 2, GENERAL, EXTENDS_SIGN},
    [43] = {"lhau", LOAD, 2, GENERAL, EXTENDS_SIGN | UPDATES},
    [44] = {"sth", STORE, 2, GENERAL, 0},
    [45] = {"sthu", STORE, 2, GENERAL, UPDATES},
    [46] = {"lmw", LOAD, 4, GENERAL, IS_MULTIPLE},
    [47] = {"stmw", STORE, 4, GENERAL, IS_MULTIPLE},
    [48] = {"lfs", LOAD, 4, FLOATING, 0},
    [49] = {"lfsu", LOAD, 4, FLOATING, UPDATES},
    [50] = {"lfd", LOAD, 8, FLOATING, 0},
    [51] = {"lfdu", LOAD, 8, FLOATING, UPDATES},
    [52] = {"stfs", STORE, 4, FLOATING, 0},
    [53] = {"stfsu", STORE, 4, FLOATING, UPDATES},
    [54] = {"stfd", STORE, 8, FLOATING, 0},
    [55] = {"stfdu", STORE, 8, FLOATING, UPDATES},
};

// By primary opcode and the low two bits.
#define DS(primary, extended) (((primary)-PRIMARY_LFDP) * 4 + (extended))
static const struct memory_form ds_forms[DS(PRIMARY_STD + 1, 0)] = {
    [DS(PRIMARY_LFDP, 0)] = {"lfdp", LOAD, 16, FLOATING, 0},
    [DS(PRIMARY_LFDP, 2)] = {"lxsd", LOAD, 8, VECTOR_FILE, 0},
    [DS(PRIMARY_LFDP, 3)] = {"lxssp", LOAD, 4, VECTOR_FILE, 0},
    [DS(PRIMARY_LD, 0)] = {"ld", LOAD, 8, GENERAL, 0},
    [DS(PRIMARY_LD, 1)] = {"ldu", LOAD, 8, GENERAL, UPDATES},
    [DS(PRIMARY_LD, 2)] = {"lwa", LOAD, 4, GENERAL, EXTENDS_SIGN},
    [DS(PRIMARY_STFDP, 0)] = {"stfdp", STORE, 16, FLOATING, 0},
    [DS(PRIMARY_STFDP, 2)] = {"stxsd", STORE, 8, VECTOR_FILE, 0},
    [DS(PRIMARY_STFDP, 3)] = {"stxssp", STORE, 4, VECTOR_FILE, 0},
    [DS(PRIMARY_STD, 0)] = {"std", STORE, 8, GENERAL, 0},
    [DS(PRIMARY_STD, 1)] = {"stdu", STORE, 8, GENERAL, UPDATES},
    [DS(PRIMARY_STD, 2)] = {"stq", STORE, 16, GENERAL, IS_PAIR},
};

// A store follows its load.
enum { DQ_LQ, DQ_LXV, DQ_STXV, DQ_LXVP, DQ_STXVP };
static const struct memory_form dq_forms[] = {
    [DQ_LQ] = {"lq", LOAD, 16, GENERAL, IS_PAIR},
    [DQ_LXV] = {"lxv", LOAD, 16, VECTOR_SCALAR, 0},
    [DQ_STXV] = {"stxv", STORE, 16, VECTOR_SCALAR, 0},
    [DQ_LXVP] = {"lxvp", LOAD, 32, VECTOR_SCALAR, IS_PAIR},
    [DQ_STXVP] = {"stxvp", STORE, 32, VECTOR_SCALAR, IS_PAIR},
};

// After an 8LS prefix, by primary opcode. An MLS prefix takes the D forms.
static const struct memory_form prefixed_forms[64] = {
    [41] = {"lwa", LOAD, 4, GENERAL, EXTENDS_SIGN},
    [42] = {"lxsd", LOAD, 8, VECTOR_FILE, 0},
    [43] = {"lxssp", LOAD, 4, VECTOR_FILE, 0},
    [46] = {"stxsd", STORE, 8, VECTOR_FILE, 0},
    [47] = {"stxssp", STORE, 4, VECTOR_FILE, 0},
    [50] = {"lxv", LOAD, 16, VECTOR_SCALAR, 0},
    [51] = {"lxv", LOAD, 16, VECTOR_SCALAR, 0},
    [54] = {"stxv", STORE, 16, VECTOR_SCALAR, 0},
    [55] = {"stxv", STORE, 16, VECTOR_SCALAR, 0},
    [56] = {"lq", LOAD, 16, GENERAL, IS_PAIR},
    [57] = {"ld", LOAD, 8, GENERAL, 0},
    [58] = {"lxvp", LOAD, 32, VECTOR_SCALAR, IS_PAIR},
    [60] = {"stq", STORE, 16, GENERAL, IS_PAIR},
    [61] = {"std", STORE, 8, GENERAL, 0},
    [62] = {"stxvp", STORE, 32, VECTOR_SCALAR, IS_PAIR},
};

// PRIMARY_X, by extended opcode.
static const struct memory_form x_forms[1024] = {
    [7] = {"lvebx", LOAD, 1, VECTOR_FILE, 0},
    [12] = {"lxsiwzx", LOAD, 4, VECTOR_SCALAR, 0},
    [13] = {"lxvrbx", LOAD, 1, VECTOR_SCALAR, 0},
    [20] = {"lwarx", LOAD, 4, GENERAL, HAS_HINT},
    [21] = {"ldx", LOAD, 8, GENERAL, 0},
    [23] = {"lwzx", LOAD, 4, GENERAL, 0},
    [39] = {"lvehx", LOAD, 2, VECTOR_FILE, 0},
    [45] = {"lxvrhx", LOAD, 2, VECTOR_SCALAR, 0},
    [52] = {"lbarx", LOAD, 1, GENERAL, HAS_HINT},
    [53] = {"ldux", LOAD, 8, GENERAL, UPDATES},
    [55] = {"lwzux", LOAD, 4, GENERAL, UPDATES},
    [71] = {"lvewx", LOAD, 4, VECTOR_FILE, 0},
    [76] = {"lxsiwax", LOAD, 4, VECTOR_SCALAR, 0},
    [77] = {"lxvrwx", LOAD, 4, VECTOR_SCALAR, 0},
    [84] = {"ldarx", LOAD, 8, GENERAL, HAS_HINT},
    [87] = {"lbzx", LOAD, 1, GENERAL, 0},
    [103] = {"lvx", LOAD, 16, VECTOR_FILE, 0},
    [109] = {"lxvrdx", LOAD, 8, VECTOR_SCALAR, 0},
    [116] = {"lharx", LOAD, 2, GENERAL, HAS_HINT},
    [119] = {"lbzux", LOAD, 1, GENERAL, UPDATES},
    [135] = {"stvebx", STORE, 1, VECTOR_FILE, 0},
    [140] = {"stxsiwx", STORE, 4, VECTOR_SCALAR, 0},
    [141] = {"stxvrbx", STORE, 1, VECTOR_SCALAR, 0},
    [149] = {"stdx", STORE, 8, GENERAL, 0},
    [150] = {"stwcx.", STORE, 4, GENERAL, 0},
    [151] = {"stwx", STORE, 4, GENERAL, 0},
    [167] = {"stvehx", STORE, 2, VECTOR_FILE, 0},
    [173] = {"stxvrhx", STORE, 2, VECTOR_SCALAR, 0},
    [181] = {"stdux", STORE, 8, GENERAL, UPDATES},
    [182] = {"stqcx.", STORE, 16, GENERAL, IS_PAIR},
    [183] = {"stwux", STORE, 4, GENERAL, UPDATES},
    [199] = {"stvewx", STORE, 4, VECTOR_FILE, 0},
    [205] = {"stxvrwx", STORE, 4, VECTOR_SCALAR, 0},
    [214] = {"stdcx.", STORE, 8, GENERAL, 0},
    [215] = {"stbx", STORE, 1, GENERAL, 0},
    [231] = {"stvx", STORE, 16, VECTOR_FILE, 0},
    [237] = {"stxvrdx", STORE, 8, VECTOR_SCALAR, 0},
    [247] = {"stbux", STORE, 1, GENERAL, UPDATES},
    [268] = {"lxvx", LOAD, 16, VECTOR_SCALAR, 0},
    [269] = {"lxvl", LOAD, 0, VECTOR_SCALAR, NO_INDEX},
    [276] = {"lqarx", LOAD, 16, GENERAL, IS_PAIR | HAS_HINT},
    [279] = {"lhzx", LOAD, 2, GENERAL, 0},
    [301] = {"lxvll", LOAD, 0, VECTOR_SCALAR, NO_INDEX},
    [311] = {"lhzux", LOAD, 2, GENERAL, UPDATES},
    [332] = {"lxvdsx", LOAD, 8, VECTOR_SCALAR, 0},
    [333] = {"lxvpx", LOAD, 32, VECTOR_SCALAR, IS_PAIR},
    [341] = {"lwax", LOAD, 4, GENERAL, EXTENDS_SIGN},
    [343] = {"lhax", LOAD, 2, GENERAL, EXTENDS_SIGN},
    [359] = {"lvxl", LOAD, 16, VECTOR_FILE, 0},
    [364] = {"lxvwsx", LOAD, 4, VECTOR_SCALAR, 0},
    [373] = {"lwaux", LOAD, 4, GENERAL, EXTENDS_SIGN | UPDATES},
    [375] = {"lhaux", LOAD, 2, GENERAL, EXTENDS_SIGN | UPDATES},
    [396] = {"stxvx", STORE, 16, VECTOR_SCALAR, 0},
    [397] = {"stxvl", STORE, 0, VECTOR_SCALAR, NO_INDEX},
    [407] = {"sthx", STORE, 2, GENERAL, 0},
    [429] = {"stxvll", STORE, 0, VECTOR_SCALAR, NO_INDEX},
    [439] = {"sthux", STORE, 2, GENERAL, UPDATES},
    [461] = {"stxvpx", STORE, 32, VECTOR_SCALAR, IS_PAIR},
    [487] = {"stvxl", STORE, 16, VECTOR_FILE, 0},
    [524] = {"lxsspx", LOAD, 4, VECTOR_SCALAR, 0},
    [532] = {"ldbrx", LOAD, 8, GENERAL, IS_OPAQUE},
    [533] = {"lswx", LOAD, 0, GENERAL, IS_MULTIPLE},
    [534] = {"lwbrx", LOAD, 4, GENERAL, IS_OPAQUE},
    [535] = {"lfsx", LOAD, 4, FLOATING, 0},
    [567] = {"lfsux", LOAD, 4, FLOATING, UPDATES},
    [582] = {"lwat", ACCESS_LOAD_STORE, 4, GENERAL, IS_OPAQUE | NO_INDEX | THIRD_IS_NUMBER},
    [588] = {"lxsdx", LOAD, 8, VECTOR_SCALAR, 0},
    [597] = {"lswi", LOAD, 0, GENERAL, IS_MULTIPLE | NO_INDEX | THIRD_IS_NUMBER},
    [599] = {"lfdx", LOAD, 8, FLOATING, 0},
    [614] = {"ldat", ACCESS_LOAD_STORE, 8, GENERAL, IS_OPAQUE | NO_INDEX | THIRD_IS_NUMBER},
    [631] = {"lfdux", LOAD, 8, FLOATING, UPDATES},
    [652] = {"stxsspx", STORE, 4, VECTOR_SCALAR, 0},
    [660] = {"stdbrx", STORE, 8, GENERAL, IS_OPAQUE},
    [661] = {"stswx", STORE, 0, GENERAL, IS_MULTIPLE},
    [662] = {"stwbrx", STORE, 4, GENERAL, IS_OPAQUE},
    [663] = {"stfsx", STORE, 4, FLOATING, 0},
    [694] = {"stbcx.", STORE, 1, GENERAL, 0},
    [695] = {"stfsux", STORE, 4, FLOATING, UPDATES},
    [710] = {"stwat", ACCESS_LOAD_STORE, 4, GENERAL, IS_OPAQUE | NO_INDEX | THIRD_IS_NUMBER},
    [716] = {"stxsdx", STORE, 8, VECTOR_SCALAR, 0},
    [725] = {"stswi", STORE, 0, GENERAL, IS_MULTIPLE | NO_INDEX | THIRD_IS_NUMBER},
    [726] = {"sthcx.", STORE, 2, GENERAL, 0},
    [727] = {"stfdx", STORE, 8, FLOATING, 0},
    [742] = {"stdat", ACCESS_LOAD_STORE, 8, GENERAL, IS_OPAQUE | NO_INDEX | THIRD_IS_NUMBER},
    [759] = {"stfdux", STORE, 8, FLOATING, UPDATES},
    [780] = {"lxvw4x", LOAD, 16, VECTOR_SCALAR, 0},
    [781] = {"lxsibzx", LOAD, 1, VECTOR_SCALAR, 0},
    [789] = {"lwzcix", LOAD, 4, GENERAL, 0},
    [790] = {"lhbrx", LOAD, 2, GENERAL, IS_OPAQUE},
    [791] = {"lfdpx", LOAD, 16, FLOATING, 0},
    [812] = {"lxvh8x", LOAD, 16, VECTOR_SCALAR, 0},
    [813] = {"lxsihzx", LOAD, 2, VECTOR_SCALAR, 0},
    [821] = {"lhzcix", LOAD, 2, GENERAL, 0},
    [844] = {"lxvd2x", LOAD, 16, VECTOR_SCALAR, 0},
    [853] = {"lbzcix", LOAD, 1, GENERAL, 0},
    [855] = {"lfiwax", LOAD, 4, FLOATING, 0},
    [876] = {"lxvb16x", LOAD, 16, VECTOR_SCALAR, 0},
    [885] = {"ldcix", LOAD, 8, GENERAL, 0},
    [887] = {"lfiwzx", LOAD, 4, FLOATING, 0},
    [908] = {"stxvw4x", STORE, 16, VECTOR_SCALAR, 0},
    [909] = {"stxsibx", STORE, 1, VECTOR_SCALAR, 0},
    [917] = {"stwcix", STORE, 4, GENERAL, 0},
    [918] = {"sthbrx", STORE, 2, GENERAL, IS_OPAQUE},
    [919] = {"stfdpx", STORE, 16, FLOATING, 0},
    [940] = {"stxvh8x", STORE, 16, VECTOR_SCALAR, 0},
    [941] = {"stxsihx", STORE, 2, VECTOR_SCALAR, 0},
    [949] = {"sthcix", STORE, 2, GENERAL, 0},
    [972] = {"stxvd2x", STORE, 16, VECTOR_SCALAR, 0},
    [981] = {"stbcix", STORE, 1, GENERAL, 0},
    [983] = {"stfiwx", STORE, 4, FLOATING, 0},
    [1004] = {"stxvb16x", STORE, 16, VECTOR_SCALAR, 0},
    [1013] = {"stdcix", STORE, 8, GENERAL, 0},
    [1014] = {"dcbz", STORE, 0, NO_FILE, 0},
};

// Every 32nd extended opcode from X_HASHSTP to X_HASHCHK.
static const struct memory_form hash_forms[4] = {
    [0] = {"hashstp", STORE, 8, NO_FILE, 0},
    [1] = {"hashchkp", LOAD, 8, NO_FILE, 0},
    [2] = {"hashst", STORE, 8, NO_FILE, 0},
    [3] = {"hashchk", LOAD, 8, NO_FILE, 0},
};

static const char *const register_names[32] = {
    "r0",  "r1",  "r2",  "r3",  "r4",  "r5",  "r6",  "r7",  "r8",  "r9",  "r10", "r11", "r12", "r13", "r14", "r15",
    "r16", "r17", "r18", "r19", "r20", "r21", "r22", "r23", "r24", "r25", "r26", "r27", "r28", "r29", "r30", "r31"};

static void read_indexed(uint32_t word, struct memory_instruction *memory)
{
    unsigned extended = bits(word, 1, 10);
    memory->third = bits(word, 11, 5);
    if (extended >= X_HASHSTP && extended <= X_HASHCHK && extended % 32 == X_HASHSTP % 32) {
        memory->form = &hash_forms[(extended - X_HASHSTP) / 32];
        memory->displacement = (int64_t)(bits(word, 0, 1) << 8 | memory->reg << 3) - 512;
        memory->reg = memory->third;
        return;
    }
    memory->form = &x_forms[extended];
    memory->is_indexed = true;
    if (memory->form->file == VECTOR_SCALAR && !(memory->form->flags & IS_PAIR))
        memory->reg += 32 * bits(word, 0, 1);
}

static void read_displaced(uint32_t word, struct memory_instruction *memory)
{
    unsigned primary = primary_opcode(word), ignored_bits = 15;
    if (primary == PRIMARY_LQ) {
        memory->form = &dq_forms[DQ_LQ];
    } else if (primary == PRIMARY_STFDP && bits(word, 0, 2) == 1) {
        memory->form = &dq_forms[DQ_LXV + bits(word, 2, 1)];
        memory->reg += 32 * bits(word, 3, 1);
    } else if (primary == PRIMARY_LXVP && bits(word, 0, 4) < 2) {
        memory->form = &dq_forms[DQ_LXVP + bits(word, 0, 1)];
    } else if (primary >= PRIMARY_LFDP && primary <= PRIMARY_STD) {
        memory->form = &ds_forms[DS(primary, word & 3)];
        ignored_bits = 3;
    } else {
        memory->form = &d_forms[primary];
        ignored_bits = 0;
    }
    memory->displacement = sign_extend(word & ~ignored_bits, 16);
}

static bool read_prefixed(uint32_t prefix, uint32_t word, struct memory_instruction *memory)
{
    unsigned primary = primary_opcode(word), prefix_type = bits(prefix, 23, 3);
    memory->form = prefix_type != PREFIX_8LS ? &d_forms[primary] : &prefixed_forms[primary];
    memory->displacement = prefixed_immediate(prefix, word);
    memory->is_prefixed = true;
    memory->is_relative = bits(prefix, 20, 1);
    if (memory->form->file == VECTOR_SCALAR && !(memory->form->flags & IS_PAIR))
        memory->reg += 32 * (primary & 1);
    return (prefix_type == PREFIX_8LS || prefix_type == PREFIX_MLS) && !(memory->form->flags & (UPDATES | IS_MULTIPLE));
}

bool powerpc_read_memory(uint32_t prefix, uint32_t word, struct memory_instruction *memory)
{
    *memory = (struct memory_instruction){.reg = bits(word, 21, 5), .base = bits(word, 16, 5)};
    if (prefix && !read_prefixed(prefix, word, memory))
        return false;
    if (!prefix)
        (primary_opcode(word) == PRIMARY_X ? read_indexed : read_displaced)(word, memory);
    if (memory->form->file == VECTOR_SCALAR && (memory->form->flags & IS_PAIR))
        memory->reg = (memory->reg & 30) + 32 * (memory->reg & 1);
    return memory->form->mnemonic;
}

static unsigned size_of(const struct memory_instruction *memory)
{
    if (!(memory->form->flags & IS_MULTIPLE))
        return memory->form->size;
    if (memory->form->flags & THIRD_IS_NUMBER)
        return memory->third ? memory->third : 32;
    return memory->form->size * (32 - memory->reg);
}

// r2 is reloaded after calls, from a function descriptor before them, and from the paca; it is the same table.
static bool reloads_table_pointer(const struct memory_instruction *memory)
{
    enum { IN_ELFV2_FRAME = 24, IN_ELFV1_FRAME = 40, IN_PACA = 16, IN_DESCRIPTOR = 8 };
    int64_t offset = memory->displacement;
    if (memory->reg != TABLE_REGISTER || memory->form != &ds_forms[DS(PRIMARY_LD, 0)])
        return false;
    if (memory->base == STACK_REGISTER)
        return offset == IN_ELFV2_FRAME || offset == IN_ELFV1_FRAME;
    return offset == (memory->base == PACA_REGISTER ? IN_PACA : IN_DESCRIPTOR);
}

void powerpc_lift_memory(const struct memory_instruction *memory, struct lifted *lifted)
{
    const struct memory_form *form = memory->form;
    unsigned base = register_or_zero(memory->base), size = size_of(memory);
    unsigned index = memory->is_indexed && !(form->flags & NO_INDEX) ? memory->third : NO_REGISTER;
    if (base == NO_REGISTER) {
        base = index;
        index = NO_REGISTER;
    }
    struct instruction *instruction = &lifted->instruction;
    instruction->access = form->access;
    instruction->access_size = size ? size : UNKNOWN;
    instruction->displacement = memory->displacement;
    instruction->base_register = memory->is_relative ? "pc" : base == NO_REGISTER ? NULL : register_names[base];
    instruction->index_register = index == NO_REGISTER ? NULL : register_names[index];

    if (memory->is_relative)
        emit_constant(lifted, OP_ADDRESS, base = REGISTER_SCRATCH, instruction->address);
    if (form->flags & UPDATES)
        emit(lifted, OP_SUM, REGISTER_SCRATCH_2, base, index, 1, memory->displacement);
    bool is_general = form->file == GENERAL, is_plain = !(form->flags & (IS_OPAQUE | IS_PAIR | IS_MULTIPLE));
    bool is_load = *form->mnemonic == 'l' || form->access == LOAD, keeps_table = reloads_table_pointer(memory);
    bool is_linkage =
        memory->base == STACK_REGISTER && (keeps_table || (form->flags & IS_MULTIPLE) || form->file == NO_FILE);
    emit(lifted, is_load ? OP_LOAD : OP_STORE, is_general && is_plain && !keeps_table ? memory->reg : NO_REGISTER, base,
         index, 1, memory->displacement);
    emit_size(lifted, size,
              (form->flags & EXTENDS_SIGN ? IS_SIGNED : 0) | (is_general ? 0 : IS_FLOAT) |
                  (is_linkage ? IS_LINKAGE : 0));
    if (is_load && is_general && !is_plain) {
        uint64_t registers = form->flags & IS_MULTIPLE ? UINT32_MAX : form->flags & IS_PAIR ? 3 : 1;
        emit_constant(lifted, OP_CLOBBER, NO_REGISTER, (uint32_t)(registers << memory->reg));
    }
    if (form->flags & UPDATES)
        emit_add(lifted, memory->base, REGISTER_SCRATCH_2, 0);
}

void powerpc_print_memory(const struct memory_instruction *memory, uint32_t word, struct text *mnemonic,
                          struct text *operands)
{
    static const char *const files[] = {"r", "f", "v", "vs", "r"};
    const struct memory_form *form = memory->form;
    const char *base = memory->base ? register_names[memory->base] : "0";
    text_format(mnemonic, "%s%s", memory->is_prefixed ? "p" : "", form->mnemonic);
    if (form->file != NO_FILE || !memory->is_indexed)
        text_format(operands, "%s%u,", files[form->file], memory->reg);
    if (memory->is_indexed)
        text_format(operands, "%s,%s%u%s", base, form->flags & THIRD_IS_NUMBER ? "" : "r", memory->third,
                    (form->flags & HAS_HINT) && (word & 1) ? ",1" : "");
    else
        text_format(operands, "%" PRId64 "(%s)%s", memory->displacement, base, memory->is_relative ? ",1" : "");
}
