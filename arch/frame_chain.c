#include "frame_chain.h"

#include "base/memory.h"

#include <elf.h>

static const struct frame_chain chains[] = {
    {EM_X86_64, .record_register = 6, .return_word = 1, .record_ends_frame = true},
    {EM_386, .record_register = 5, .return_word = 1, .record_ends_frame = true},
    {EM_AARCH64, .record_register = 29, .return_word = 1},
    {EM_PPC64, .record_register = 1, .return_word = 2, .is_back_chain = true},
    {EM_PPC, .record_register = 1, .return_word = 1, .is_back_chain = true},
};

bool extends_back_chain(struct bytes code, bool big_endian)
{
    // Each stores r1 at an offset from r1, and moves r1 there.
    static const struct {
        uint32_t mask, bits;
    } stores[] = {
        {0xffff0003, 0xf8210001}, // stdu
        {0xffff07ff, 0x7c21016a}, // stdux
        {0xffff0000, 0x94210000}, // stwu
        {0xffff07ff, 0x7c21016e}, // stwux
    };
    for (size_t at = 0; at + 4 <= code.size; at += 4)
        for (size_t i = 0; i < LENGTH(stores); i++)
            if ((load_u32(code.data + at, big_endian) & stores[i].mask) == stores[i].bits)
                return true;
    return false;
}

const struct frame_chain *frame_chain_of(const struct arch *arch)
{
    for (size_t i = 0; i < LENGTH(chains); i++)
        if (chains[i].elf_machine == arch->elf_machine)
            return &chains[i];
    return NULL;
}
