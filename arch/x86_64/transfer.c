#include "x86_64/transfer.h"

#include "x86_64/decoded.h"

static bool read_in_mode(struct bytes code, unsigned width, ZydisDecodedInstruction *instruction)
{
    ZydisDecoder decoder;
    if (width == 64)
        ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    else if (width == 32)
        ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_COMPAT_32, ZYDIS_STACK_WIDTH_32);
    else
        ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_COMPAT_16, ZYDIS_STACK_WIDTH_16);
    return code.size && ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, code.data, code.size, instruction));
}

// erets and eretu, which are newer than Zydis 4.0.
static bool is_event_return(struct bytes code)
{
    return code.size >= 4 && (code.data[0] == 0xf2 || code.data[0] == 0xf3) &&
           !memcmp(code.data + 1, "\x0f\x01\xca", 3);
}

static enum branch_kind traced_kind(const ZydisDecodedInstruction *instruction)
{
    switch (instruction->mnemonic) {
    case ZYDIS_MNEMONIC_XBEGIN: return BRANCH_NONE; // an abort leaves from wherever it happens
    case ZYDIS_MNEMONIC_UIRET:
    case ZYDIS_MNEMONIC_RSM: return BRANCH_IRET;
    default: return x86_branch_kind(instruction);
    }
}

struct x86_transfer x86_read_transfer(struct bytes code, uint64_t address, unsigned width)
{
    ZydisDecodedInstruction instruction;
    if (width == 64 && is_event_return(code))
        return (struct x86_transfer){4, BRANCH_IRET};
    if (!read_in_mode(code, width, &instruction))
        return (struct x86_transfer){0};
    struct x86_transfer transfer = {instruction.length, traced_kind(&instruction)};
    transfer.is_near = instruction.meta.branch_type == ZYDIS_BRANCH_TYPE_NEAR ||
                       instruction.meta.branch_type == ZYDIS_BRANCH_TYPE_SHORT;
    transfer.is_direct = transfer.kind && instruction.raw.imm[0].is_relative;
    transfer.is_ptwrite = instruction.mnemonic == ZYDIS_MNEMONIC_PTWRITE;
    if (transfer.is_direct)
        transfer.target = address + instruction.length + instruction.raw.imm[0].value.u;
    if (width != 64)
        transfer.target = (uint32_t)transfer.target;
    return transfer;
}
