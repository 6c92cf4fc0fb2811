// Any bytes as one instruction of each architecture.
#include "instruction.h"

#include <assert.h>

static void check(const struct instruction_set *instructions, const struct code *code)
{
    struct lifted lifted;
    struct instruction instruction;
    struct printer printer CLEANUP(printer_close) = {0};
    LOCAL_TEXT(mnemonic);
    LOCAL_TEXT(operands);
    bool is_valid = instructions->decode(code, &instruction);
    assert(instructions->lift(code, &lifted) == is_valid);
    assert(instruction.size >= 1 && instruction.size == lifted.instruction.size);
    assert(!is_valid || (size_t)instruction.size <= code->bytes.size);
    bool accesses = false;
    for (const struct operation *operation = lifted.operations; operation < lifted.operations + lifted.count;
         operation++) {
        assert(operation->reg <= NO_REGISTER && operation->a <= NO_REGISTER && operation->b <= NO_REGISTER);
        assert(operation->kind != OP_CLOBBER || !((uint64_t)operation->constant >> REGISTER_COUNT));
        assert(operation->kind != OP_BITS || (operation->scale > -64 && operation->scale < 64));
        accesses |= operation->kind == OP_LOAD || operation->kind == OP_STORE;
    }
    assert(accesses == (instruction.access != ACCESS_NONE));
    instructions->print(&printer, code, &mnemonic, &operands);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    // At both ends of the address space, where a branch's target wraps.
    struct code code = {{data, size}, size % 2 ? 0 : (uint64_t)INT64_MAX - 3, false};
    check(&x86_64_instructions, &code);
    check(&arm64_instructions, &code);
    check(&powerpc64_instructions, &code);
    code.big_endian = true;
    check(&powerpc32_instructions, &code);
    return 0;
}
