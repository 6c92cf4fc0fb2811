#include "arm64/memory.h"

enum writeback { NO_WRITEBACK, WRITEBACK_BEFORE, WRITEBACK_AFTER };

struct transfer {
    enum access access;
    unsigned size, flags;  // of each part
    unsigned registers[2]; // NO_REGISTER where no general register equals the memory
    bool is_pair;
    unsigned base, index, index_shift;
    int64_t displacement;
    enum writeback writeback;
};

const char *arm64_register_name(char kind, unsigned number)
{
    static const char *const x[] = {"x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",  "x7",  "x8",  "x9",  "x10",
                                    "x11", "x12", "x13", "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21",
                                    "x22", "x23", "x24", "x25", "x26", "x27", "x28", "x29", "x30", "sp"};
    static const char *const w[] = {"w0",  "w1",  "w2",  "w3",  "w4",  "w5",  "w6",  "w7",  "w8",  "w9",  "w10",
                                    "w11", "w12", "w13", "w14", "w15", "w16", "w17", "w18", "w19", "w20", "w21",
                                    "w22", "w23", "w24", "w25", "w26", "w27", "w28", "w29", "w30", "wzr"};
    static const char *const z[] = {"z0",  "z1",  "z2",  "z3",  "z4",  "z5",  "z6",  "z7",  "z8",  "z9",  "z10",
                                    "z11", "z12", "z13", "z14", "z15", "z16", "z17", "z18", "z19", "z20", "z21",
                                    "z22", "z23", "z24", "z25", "z26", "z27", "z28", "z29", "z30", "z31"};
    return (kind == 'x' ? x : kind == 'w' ? w : z)[number % 32];
}

static struct transfer transfer_of(uint32_t word, enum access access, unsigned size)
{
    bool is_float = bits(word, 26, 1);
    return (struct transfer){.access = access,
                             .size = size,
                             .flags = is_float ? IS_FLOAT : 0,
                             .registers = {is_float ? NO_REGISTER : general_register(word, 0),
                                           is_float ? NO_REGISTER : general_register(word, 10)},
                             .base = bits(word, 5, 5),
                             .index = NO_REGISTER};
}

static enum access direction(bool is_load)
{
    return is_load ? ACCESS_LOAD : ACCESS_STORE;
}

static void lift_transfer(struct lifted *lifted, const struct transfer *transfer)
{
    struct instruction *instruction = &lifted->instruction;
    int64_t displacement = transfer->writeback == WRITEBACK_AFTER ? 0 : transfer->displacement;
    unsigned base = transfer->base;
    instruction->access = transfer->access;
    instruction->access_size = transfer->size ? (int64_t)transfer->size << transfer->is_pair : UNKNOWN;
    instruction->displacement = displacement;
    instruction->base_register = base == REGISTER_SCRATCH ? "pc" : arm64_register_name('x', base);
    if (transfer->is_pair) // the first load may replace the base
        emit_add(lifted, base = REGISTER_SCRATCH, transfer->base, 0);
    for (unsigned part = 0; part <= transfer->is_pair; part++) {
        emit(lifted, transfer->access == ACCESS_STORE ? OP_STORE : OP_LOAD, transfer->registers[part], base,
             transfer->index, 1 << transfer->index_shift, displacement + (int64_t)part * transfer->size);
        emit_size(lifted, transfer->size, transfer->flags);
    }
    if (transfer->writeback)
        emit_add(lifted, transfer->base, transfer->base, transfer->displacement);
}

// ld1 to ld4 and st1 to st4.
static void lift_structures(struct lifted *lifted, uint32_t word)
{
    static const uint8_t register_counts[16] = {[0] = 4, [2] = 4, [4] = 3, [6] = 3, [7] = 1, [8] = 2, [10] = 2};
    unsigned size = register_counts[bits(word, 12, 4)] * (8 << bits(word, 30, 1));
    if (bits(word, 24, 1)) {
        unsigned count = (bits(word, 13, 1) << 1 | bits(word, 21, 1)) + 1, scale = bits(word, 14, 2);
        size = count << (scale == 3 ? bits(word, 10, 2) : scale == 2 ? 2 + bits(word, 10, 1) : scale);
    }
    struct transfer transfer = transfer_of(word, direction(bits(word, 22, 1)), size);
    unsigned step = general_register(word, 16);
    lift_transfer(lifted, &transfer);
    if (bits(word, 23, 1))
        emit(lifted, OP_SUM, transfer.base, transfer.base, step, 1, step == NO_REGISTER ? size : 0);
}

static void lift_exclusive(struct lifted *lifted, uint32_t word)
{
    unsigned scale = word >> 30, other = general_register(word, 16);
    bool is_ordered = bits(word, 23, 1), is_load = bits(word, 22, 1), is_pair = bits(word, 21, 1);
    struct transfer transfer = transfer_of(word, direction(is_load), 1 << scale);
    transfer.is_pair = is_pair && !is_ordered;
    if (is_pair && (is_ordered || scale < 2)) { // cas, casp
        transfer.access = ACCESS_LOAD_STORE;
        transfer.size <<= is_ordered ? 0 : 2;
        transfer.registers[0] = other;
        transfer.registers[1] = other < 30 ? other + 1 : NO_REGISTER;
    }
    lift_transfer(lifted, &transfer);
    if (transfer.access == ACCESS_STORE && !is_ordered)
        emit_clobber(lifted, other);
}

static void lift_literal(struct lifted *lifted, uint32_t word)
{
    unsigned kind = word >> 30;
    if (kind == 3)
        return; // prefetch
    bool extends_sign = kind == 2 && !bits(word, 26, 1);
    struct transfer transfer = transfer_of(word, ACCESS_LOAD, extends_sign ? 4 : 4 << kind);
    transfer.flags |= extends_sign ? IS_SIGNED : 0;
    transfer.base = REGISTER_SCRATCH;
    transfer.displacement = sign_extend(word >> 5, 19) * 4;
    emit_constant(lifted, OP_ADDRESS, REGISTER_SCRATCH, lifted->instruction.address);
    lift_transfer(lifted, &transfer);
}

static enum writeback writeback_of(unsigned mode)
{
    return mode == 1 ? WRITEBACK_AFTER : mode == 3 ? WRITEBACK_BEFORE : NO_WRITEBACK;
}

static void lift_pair(struct lifted *lifted, uint32_t word)
{
    unsigned kind = word >> 30;
    bool is_float = bits(word, 26, 1), is_load = bits(word, 22, 1), stores_tag = kind == 1 && !is_float && !is_load;
    struct transfer transfer = transfer_of(word, direction(is_load),
                                           is_float                  ? 4 << kind
                                           : kind >= 2 || stores_tag ? 8
                                                                     : 4);
    transfer.flags |= kind == 1 && !is_float ? IS_SIGNED : 0;
    transfer.is_pair = true;
    transfer.displacement = sign_extend(word >> 15, 7) * (stores_tag ? 16 : transfer.size);
    transfer.writeback = writeback_of(bits(word, 23, 2));
    lift_transfer(lifted, &transfer);
}

// The size and direction fields that most single-register forms share. False for a prefetch.
static bool read_single(uint32_t word, struct transfer *transfer)
{
    unsigned scale = word >> 30, kind = bits(word, 22, 2);
    bool is_float = bits(word, 26, 1);
    *transfer = transfer_of(word, direction(is_float ? kind & 1 : kind), is_float && kind >= 2 ? 16 : 1 << scale);
    transfer->flags |= !is_float && kind >= 2 ? IS_SIGNED : 0;
    return is_float || scale < 3 || kind < 2;
}

static void lift_atomic(struct lifted *lifted, uint32_t word)
{
    unsigned operation = bits(word, 12, 4);
    struct transfer transfer = transfer_of(word, operation == 12 ? ACCESS_LOAD : ACCESS_LOAD_STORE, 1 << (word >> 30));
    if (operation > 8 && operation != 12) { // 64 bytes at once
        transfer = transfer_of(word, direction(operation == 13), 64);
        transfer.registers[0] = NO_REGISTER;
    }
    lift_transfer(lifted, &transfer);
}

static void lift_single(struct lifted *lifted, uint32_t word)
{
    struct transfer transfer;
    unsigned mode = bits(word, 10, 2);
    bool is_access = read_single(word, &transfer);
    if (bits(word, 24, 1)) {
        transfer.displacement = (int64_t)bits(word, 10, 12) * transfer.size;
    } else if (!bits(word, 21, 1)) {
        transfer.displacement = sign_extend(word >> 12, 9);
        transfer.writeback = writeback_of(mode);
    } else if (mode == 0) {
        lift_atomic(lifted, word);
        return;
    } else if (mode == 2) {
        transfer.index = general_register(word, 16);
        transfer.index_shift = bits(word, 12, 1) ? __builtin_ctz(transfer.size) : 0;
        if (is_access && transfer.index != NO_REGISTER)
            lifted->instruction.index_register = arm64_register_name(bits(word, 13, 1) ? 'x' : 'w', transfer.index);
    } else { // with pointer authentication
        is_access = true;
        transfer = transfer_of(word, ACCESS_LOAD, 8);
        transfer.displacement = sign_extend(bits(word, 22, 1) << 9 | bits(word, 12, 9), 10) * 8;
        transfer.writeback = writeback_of(mode & 2 ? 3 : 0);
    }
    if (is_access)
        lift_transfer(lifted, &transfer);
}

// Memory tags, unscaled accesses with ordering, and the memcpy and memset instructions.
static void lift_extension(struct lifted *lifted, uint32_t word)
{
    struct transfer transfer;
    unsigned kind = bits(word, 22, 2), mode = bits(word, 10, 2);
    if (bits(word, 21, 1)) {
        bool is_load = !mode && (kind & 1);
        transfer = transfer_of(word, direction(is_load), mode && kind >= 2 ? 32 : 16);
        transfer.registers[0] = NO_REGISTER;
        transfer.displacement = sign_extend(word >> 12, 9) * 16;
        transfer.writeback = writeback_of(mode);
    } else if (mode == 1) {
        transfer = transfer_of(word, kind == 3 ? ACCESS_STORE : ACCESS_LOAD_STORE, 0);
        transfer.registers[0] = NO_REGISTER;
        transfer.base = bits(word, 0, 5);
    } else {
        read_single(word, &transfer);
        transfer.displacement = sign_extend(word >> 12, 9);
    }
    lift_transfer(lifted, &transfer);
}

bool arm64_lift_memory(uint32_t word, struct lifted *lifted)
{
    if ((word & 0x0a000000) != 0x08000000)
        return false;
    switch (bits(word, 28, 2)) {
    case 0: (bits(word, 26, 1) ? lift_structures : lift_exclusive)(lifted, word); break;
    case 1: (bits(word, 24, 1) ? lift_extension : lift_literal)(lifted, word); break;
    case 2: lift_pair(lifted, word); break;
    default: lift_single(lifted, word);
    }
    return true;
}
