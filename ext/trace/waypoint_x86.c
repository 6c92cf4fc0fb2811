#include "trace/waypoint.h"
#include "x86_64/transfer.h"

static unsigned size_in_16_bits(struct bytes code)
{
    return x86_read_transfer(code, 0, 16).size;
}

static unsigned size_in_32_bits(struct bytes code)
{
    return x86_read_transfer(code, 0, 32).size;
}

static unsigned size_in_64_bits(struct bytes code)
{
    return x86_read_transfer(code, 0, 64).size;
}

static struct waypoint waypoint_of(const struct x86_transfer *transfer, uint64_t next, enum isa isa)
{
    if (transfer->is_ptwrite)
        return (struct waypoint){.passage = PASSAGE_CONTINUES, .is_silent = true, .writes_value = true};
    if (!transfer->kind)
        return (struct waypoint){.passage = PASSAGE_NONE, .is_silent = true};
    bool is_always_taken = transfer->kind != BRANCH_JCC;
    // A call to the next instruction only finds the code's own address, and the processor expects no return from it.
    bool goes_nowhere = transfer->is_direct && transfer->target == next;
    return (struct waypoint){.target = transfer->target,
                             .passage = transfer->is_direct ? PASSAGE_DIRECT : PASSAGE_INDIRECT,
                             .kind = transfer->kind,
                             .target_isa = isa,
                             .is_always_taken = is_always_taken,
                             .is_silent = transfer->is_direct && is_always_taken,
                             .pushes = transfer->is_near && transfer->kind == BRANCH_CALL && !goes_nowhere,
                             .pops = transfer->is_near && transfer->kind == BRANCH_RETURN};
}

struct straight_run straight_run_scan_x86(struct bytes code, uint64_t address, enum isa isa)
{
    static const struct {
        unsigned width;
        instruction_sizer *instruction_size;
    } modes[] = {[ISA_X86_16] = {16, size_in_16_bits},
                 [ISA_X86_32] = {32, size_in_32_bits},
                 [ISA_X86_64] = {64, size_in_64_bits}};
    struct straight_run block = {code.data, modes[isa].instruction_size, .next = address};
    while (block.waypoint.passage == PASSAGE_NONE && block.count < LONGEST_BLOCK) {
        struct x86_transfer transfer = x86_read_transfer(code, block.next, modes[isa].width);
        if (!transfer.size)
            break;
        block.last = block.next;
        block.next += transfer.size;
        block.count++;
        block.waypoint = waypoint_of(&transfer, block.next, isa);
        code = (struct bytes){code.data + transfer.size, code.size - transfer.size};
    }
    return block;
}
