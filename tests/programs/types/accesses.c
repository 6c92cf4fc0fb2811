// Each function follows the members that it accesses, as its source says: `//= type: field, field`. A build must find
// all of them and no others. `//? reason` is a type_reason that an optimised build must give.
// `//~` replaces the `//=` lines in a build without optimisation.
#include "accesses.h"

#include <stddef.h>

#if defined(__clang__)
#define CASE __attribute__((noinline))
#else
#define CASE __attribute__((noipa))
#endif
#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

struct owner global_owner;
struct owner global_owners[64];
static struct shape static_shape;
static struct owner static_owner;
__thread struct owner thread_owner;
static __thread pair thread_pair;

CASE void *keep_statics(int which)
{
    return which == 1 ? (void *)&static_shape : which == 2 ? (void *)&static_owner : (void *)&thread_pair;
}

//= struct node: weight
CASE int parameter(struct node *node)
{
    return node->weight;
}

//= struct node: next, owner
//= struct owner: gid
CASE int loaded_pointers(struct node *node)
{
    return node->next->owner->gid;
}

//= struct node: small
CASE int returned_pointer(void)
{
    return external_node()->small;
}

//= struct operations: find
//= struct owner: uid
CASE int returned_through_pointer(struct operations *operations)
{
    return operations->find(1)->uid;
}

//= struct node: key, next
CASE long list_walk(struct node *node)
{
    long sum = 0;
    for (; node; node = node->next)
        sum += node->key;
    return sum;
}

//= struct owner: uid
CASE void array_walk(struct owner *owners, long count)
{
    for (long i = 0; i < count; i++) {
        owners[i].uid = 1;
        external_work();
    }
}

//= struct node: other
CASE int indexed(struct node *nodes, long i)
{
    return nodes[i].other;
}

//= struct node: weight
CASE int container(struct link *link)
{
    struct node *node = container_of(link, struct node, lru);
    external_keep(node);
    return node->weight;
}

static inline __attribute__((always_inline)) struct link *previous(struct link *link)
{
    return link->prev;
}

//= struct node: lru.prev
//~ struct link: prev
CASE struct link *outermost_type(struct node *node)
{
    return previous(&node->lru);
}

//= struct shape: corners[2].y
CASE double known_index(struct shape *shape)
{
    return shape->corners[2].y;
}

//= struct shape: corners[].z
CASE double unknown_index(struct shape *shape, long i)
{
    return shape->corners[i].z;
}

//= struct shape: grid[][]
CASE int two_indexes(struct shape *shape, long i, long j)
{
    return shape->grid[i][j];
}

//= struct shape: inner.depth
CASE int anonymous_member(struct shape *shape)
{
    return shape->inner.depth;
}

//= struct message: words[], words[9]
CASE int flexible_array(struct message *message, long i)
{
    return message->words[i] + message->words[9];
}

//= pair: second
CASE int untagged_struct(pair *both)
{
    return both->second;
}

//= struct flags: middle
CASE unsigned read_bit_field(struct flags *flags)
{
    return flags->middle;
}

//= struct flags: high
CASE void write_bit_field(struct flags *flags)
{
    flags->high = 5;
}

//= struct variant: u.letter
CASE int union_by_size(struct variant *variant)
{
    return variant->u.letter;
}

//= struct variant: u.real
CASE double union_by_register(struct variant *variant)
{
    return variant->u.real * 3;
}

//= struct variant: u.owner
//= struct owner: refs
CASE long union_by_use(struct variant *variant)
{
    return variant->u.owner->refs;
}

//= struct variant: same.{left|right}
CASE int union_undecided(struct variant *variant)
{
    return variant->same.right;
}

//= struct owner: gid
CASE int global(void)
{
    return global_owner.gid;
}

//= struct node: weight
CASE int global_elsewhere(void)
{
    return external_global.weight;
}

//= struct owner: refs
CASE long global_array(long i)
{
    return global_owners[i].refs;
}

//= struct shape: last
//= struct owner: uid
CASE long statics(void)
{
    return static_shape.last + static_owner.uid;
}

//= struct owner: id
CASE long local_static(void)
{
    static struct owner kept;
    external_fill(&kept);
    return kept.id;
}

//= struct owner: refs
CASE long thread_local_global(void)
{
    return thread_owner.refs;
}

//= pair: second
CASE int thread_local_static(void)
{
    return thread_pair.second;
}

//= struct owner: gid
CASE int stack_variable(void)
{
    struct owner owner;
    external_fill(&owner);
    return owner.gid;
}

//= struct node: small
CASE int out_parameter(void)
{
    struct node *node = NULL;
    external_find(&node);
    return node->small;
}

//= struct node: owner
//= struct owner: id
//? register save
//? spill
CASE long spilled(struct node **nodes)
{
#define EACH(F)                                                                                                        \
    F(0)                                                                                                               \
    F(1) F(2) F(3) F(4) F(5) F(6) F(7) F(8) F(9) F(10) F(11) F(12) F(13) F(14) F(15) F(16) F(17) F(18) F(19) F(20) F(21)
#define TAKE(n) struct owner *owner##n = nodes[n]->owner;
#define USE(n) +owner##n->id
    EACH(TAKE)
    external_work();
    return 0 EACH(USE);
}

//= struct node: owner, key, weight, small, other
//= struct owner: uid, gid, refs
CASE long jump_table(struct node *node, int which)
{
    switch (which) {
    case 3: return node->key;
    case 4: external_work(); return node->owner->uid;
    case 5: return node->weight + 1;
    case 6: external_work(); return node->small * 3;
    case 7: return node->owner->gid - 7;
    case 8: external_work(); return node->other ^ 9;
    case 10: return node->owner->refs << 2;
    case 11: external_work(); return 12;
    case 12: return node->key * 77;
    case 13: external_work(); return node->key - 5;
    default: return 0;
    }
}

//= struct node: key, owner
//= struct owner: uid
CASE long cold_part(struct node *node)
{
    if (__builtin_expect(node->key < 0, 0)) {
        node->owner->uid = 0;
        external_fail();
    }
    return 1;
}

//= struct node: private
//= struct owner: gid
CASE int cast_to_variable(struct node *node)
{
    struct owner *owner = node->private;
    return owner->gid;
}

// gcc sees that this leaves most registers alone, and keeps an index in one of them.
static __attribute__((noinline)) long first_of(const long *numbers)
{
    return *numbers;
}

//= struct item: value
CASE long index_kept_across_call(const struct item *items, const long *numbers, unsigned long state, long steps)
{
    long total = 0;
    while (steps--) {
        state = state * 1664525 + 1;
        unsigned long i = state >> 13;
        total += first_of(numbers + i);
        total += (items + (i & 4095))->value;
    }
    return total;
}

// If the call ran on into the code after it, its result would compete with the owner.
//= struct node: owner
//= struct owner: gid
CASE int after_call_that_never_returns(struct node *node)
{
    if (!node->owner)
        external_give_up();
    return node->owner->gid;
}

// On one path the register holds a node, but only one that is NULL.
//= struct node: next, owner
//= struct owner: gid
CASE int null_of_another_type(struct node *node)
{
    external_work();
    struct node *next = node->next;
    void *found = next;
    if (next)
        found = next->owner;
    while (external_memory())
        external_work();
#ifndef __OPTIMIZE__ // where `found` is in memory, only a variable gives it a type
    struct owner *owner = found;
    return owner->gid; // NOLINT(clang-analyzer-core.NullDereference)
#else
    return ((struct owner *)found)->gid;
#endif
}

// The index is added to the address of `head`, which is no array.
//= struct table: buckets[].prev
CASE struct link *index_less_one(struct table *table, long i)
{
    struct pair_of_longs *head = &table->head;
    external_pair(head);
    return table->buckets[i - 1].prev;
}

//= struct packet: control
CASE int cast_of_bytes(struct packet *packet)
{
    return ((struct owner *)packet->control)->gid;
}

static inline __attribute__((always_inline)) unsigned long flags_of(struct page *page)
{
    return page->flags;
}

//= struct folio: flags
//~ struct page: flags
CASE unsigned long member_with_two_names(struct folio *folio)
{
    return flags_of(&folio->page);
}

// Two members with one name are not one member.
//= struct tree_node: {slot[]|range.slot[]}
CASE long members_with_one_name(struct tree_node *node, long i)
{
    return node->range.slot[i];
}

// Only one path shows that the link is in a lock.
//= struct link: prev
//= struct named_lock: name
CASE long container_on_one_path(struct link *link, int is_named)
{
    struct named_lock *lock = container_of(link, struct named_lock, base);
    link->prev = NULL;
    external_work();
    if (is_named)
        return lock->name;
    return 0;
}

//? stack canary
CASE void canary(void)
{
    char buffer[64];
    external_bytes(buffer);
}

// From here on, nothing in the binary says what the memory is, and a guess would be wrong.

//? untyped pointer
CASE int cast_without_variable(void)
{
    return ((struct node *)external_memory())->weight;
}

//= struct owner: refs
CASE int result_of_builtin(struct owner *owner)
{
    return ((struct node *)__builtin_memchr(owner, 1, owner->refs))->weight;
}

//? no matching member
CASE int past_the_header(struct owner *header)
{
    return ((struct node *)(header + 1))->weight;
}

//? no matching member
CASE long byte_offset(struct owner *owner, long offset)
{
    return *(long *)((char *)owner + offset);
}

//? no matching member
CASE long index_of_unknown_stride(struct item *items, long bytes)
{
    return ((struct item *)((char *)items + bytes))->value;
}

CASE int either_struct(struct node *node, struct owner *owner, int which)
{
    int *number = which ? &node->weight : &owner->gid;
    while (external_memory())
        external_work();
    return *number;
}

CASE int either_member(struct owner *owner, int which)
{
    int *number = which ? &owner->uid : &owner->gid;
    while (external_memory())
        external_work();
    return *number;
}

//= struct node: private
//? untyped pointer
CASE int void_member(struct node *node)
{
    return ((struct owner *)node->private)->gid;
}

//? untyped pointer
CASE long hidden_by_arithmetic(struct node *node, long key)
{
    return *(long *)((long)node ^ key); // NOLINT(performance-no-int-to-ptr)
}
