#include "timing.h"

struct timing timing_of_operations(const struct lifted *lifted)
{
    struct timing timing = {0};
    for (const struct operation *operation = lifted->operations; operation < lifted->operations + lifted->count;
         operation++) {
        uint64_t target = general_bit(operation->reg);
        timing.reads |= (general_bit(operation->a) | general_bit(operation->b)) & ~timing.writes;
        switch (operation->kind) {
        case OP_STORE: timing.reads |= target; break;
        case OP_CLOBBER: timing.writes |= (uint32_t)operation->constant; break;
        case OP_LOAD:
            timing.loads |= target;
            timing.writes |= target;
            break;
        default: timing.writes |= target; break;
        }
    }
    return timing;
}
