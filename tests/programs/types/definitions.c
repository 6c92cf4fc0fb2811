// What accesses.c leaves to others, for the builds that cannot leave it undefined: a fixed-address executable, and
// anything by clang, which does not describe what a unit only declares.
#include "accesses.h"

struct node external_global;

#define OPAQUE __attribute__((noinline, weak))

OPAQUE struct node *external_node(void)
{
    return &external_global;
}
OPAQUE void *external_memory(void)
{
    return &external_global;
}
OPAQUE void external_work(void)
{
}
OPAQUE void external_fill(struct owner *owner)
{
    (void)owner;
}
OPAQUE void external_find(struct node **node)
{
    (void)node;
}
OPAQUE void external_keep(struct node *node)
{
    (void)node;
}
OPAQUE void external_bytes(char *bytes)
{
    (void)bytes;
}
OPAQUE void external_fail(void)
{
    __builtin_trap();
}
OPAQUE struct shape *external_give_up(void)
{
    __builtin_trap();
}
OPAQUE void external_pair(struct pair_of_longs *longs)
{
    (void)longs;
}
int main(void)
{
    return 0;
}
