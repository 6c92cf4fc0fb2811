#include "streams/stack.h"

#include "binary/unwind.h"

enum { FIRST_PAGE_END = 4096 }; // nothing is mapped below it

// On powerpc the leaf is followed by the link register, and by the slot where the leaf would save that. Either may be
// stale. In its own chains, the kernel writes 0 for one that is not its code, and for a slot that equals the register.
enum { NO_ENTRY, LINK_ENTRY, SLOT_ENTRY };

struct chain_walk {
    struct recording *recording;
    struct resolver *resolver;
    const struct chain_in_context *chain;
    struct task *task;
    VECTOR(struct frame) frames;
    struct place *junk;
    enum mode mode;
    size_t leaf;        // the first frame in the present mode
    size_t entry_count; // in the present mode, zeros included
    bool needs_repair, link_is_zero, slot_is_zero;
};

struct chain_in_context chain_of_sample(struct sample_stream *stream, const callchain *chain)
{
    return (struct chain_in_context){chain->items, chain->count, sample_space(stream), stream->sample.moment,
                                     stream->sample.mode};
}

uint64_t chain_hash(const struct resolver *resolver, const struct chain_in_context *chain)
{
    return hash_bytes(chain->entries, chain->count * sizeof *chain->entries,
                      resolve_code_version(resolver, chain->space, chain->moment) * 8 + chain->mode);
}

// Code without frame pointers fills chains with junk, which needs no place of its own.
static struct place *junk_place(struct chain_walk *walk)
{
    if (!walk->junk)
        walk->junk = place_at((struct location){walk->recording->dsos.nowhere, UNKNOWN}, PLACE_OF_CODE);
    return walk->junk;
}

static struct place *place_of_frame(struct chain_walk *walk, uint64_t ip, enum place_kind kind)
{
    if (walk->mode == MODE_USER && ip < FIRST_PAGE_END)
        return junk_place(walk);
    if (walk->frames.count > walk->leaf + 1) {
        const struct frame *last = vector_last(&walk->frames);
        if (last->ip == (int64_t)ip && (last->place == walk->junk || last->place->kind == kind))
            return last->place;
    }
    const struct chain_in_context *chain = walk->chain;
    struct location location = resolve_code(walk->resolver, chain->space, chain->moment, walk->mode, ip);
    // While the kernel runs an exec, the user half of the stack is still the old program's.
    if (location.dso->kind == DSO_NOWHERE && chain->mode == MODE_KERNEL && chain->space && chain->space->before_exec)
        location = resolve_code(walk->resolver, chain->space->before_exec, chain->moment, walk->mode, ip);
    return location.dso->kind == DSO_NOWHERE ? junk_place(walk) : place_at(location, kind);
}

static void add_frame(struct chain_walk *walk, uint64_t ip, enum place_kind kind)
{
    struct place *place = place_of_frame(walk, ip, kind);
    if (place)
        (void)vector_push(&walk->frames, (struct frame){(int64_t)ip, place});
}

static struct frame_shape leaf_shape(struct chain_walk *walk)
{
    struct place *leaf = place_with_address(walk->frames.items[walk->leaf].place, walk->task);
    struct binary *binary = leaf && leaf->address != UNKNOWN ? dso_binary(leaf->dso) : NULL;
    return binary ? binary_frame_shape(binary, leaf->address) : (struct frame_shape){RETURN_ADDRESS_UNKNOWN, false};
}

static bool share_function(struct chain_walk *walk, const struct frame *a, const struct frame *b)
{
    return place_with_symbol(a->place, walk->task) && place_with_symbol(b->place, walk->task) && a->place->symbol &&
           a->place->dso == b->place->dso && a->place->symbol_address == b->place->symbol_address;
}

static size_t stale_entry(struct chain_walk *walk, const struct frame *frames, size_t count)
{
    if (walk->slot_is_zero && walk->mode != MODE_USER)
        return NO_ENTRY;
    struct frame_shape shape = leaf_shape(walk);
    if (shape.return_address != RETURN_ADDRESS_UNKNOWN) {
        if (!shape.has_own_frame)
            return NO_ENTRY;
        return shape.return_address == RETURN_ADDRESS_IN_LINK_REGISTER ? SLOT_ENTRY : LINK_ENTRY;
    }
    bool repeats = count > SLOT_ENTRY && !walk->slot_is_zero && frames[LINK_ENTRY].ip == frames[SLOT_ENTRY].ip;
    return repeats || share_function(walk, &frames[0], &frames[LINK_ENTRY]) ? LINK_ENTRY : NO_ENTRY;
}

static void drop_stale_return_address(struct chain_walk *walk)
{
    struct frame *frames = walk->frames.items + walk->leaf;
    size_t count = walk->frames.count - walk->leaf;
    if (!walk->needs_repair || !walk->recording->arch->callchain_holds_link_register || count < 2)
        return;
    size_t stale = stale_entry(walk, frames, count);
    // A zero became no frame, so it needs no dropping, and what follows it has moved up.
    if (stale == NO_ENTRY || (stale == LINK_ENTRY ? walk->link_is_zero : walk->slot_is_zero))
        return;
    stale -= walk->link_is_zero;
    if (stale >= count)
        return;
    memmove(frames + stale, frames + stale + 1, (count - stale - 1) * sizeof *frames);
    walk->frames.count--;
}

static void enter_context(struct chain_walk *walk, uint64_t marker)
{
    drop_stale_return_address(walk);
    walk->mode = marker == PERF_CONTEXT_KERNEL         ? MODE_KERNEL
                 : marker == PERF_CONTEXT_USER         ? MODE_USER
                 : marker == PERF_CONTEXT_GUEST_KERNEL ? MODE_GUEST_KERNEL
                 : marker == PERF_CONTEXT_HV           ? MODE_HYPERVISOR
                                                       : MODE_GUEST_USER;
    walk->leaf = walk->frames.count;
    walk->entry_count = 0;
    walk->needs_repair = true;
    walk->link_is_zero = walk->slot_is_zero = false;
}

// A leaf that has not saved the link register is missing its caller from a chain of frame pointers.
static bool link_register_is_caller(struct chain_walk *walk, const uint64_t *link, const uint64_t *end)
{
    return walk->frames.count > walk->leaf && (link + 1 == end || link[1] != *link) &&
           leaf_shape(walk).return_address == RETURN_ADDRESS_IN_LINK_REGISTER;
}

static void walk_chain(struct chain_walk *walk)
{
    enum place_kind callers = PLACE_OF_RETURN;
    const uint64_t *end = walk->chain->entries + walk->chain->count;
    uint64_t marker = 0;
    for (const uint64_t *entry = walk->chain->entries; entry < end; entry++) {
        if (*entry < (uint64_t)PERF_CONTEXT_MAX) {
            if (*entry && (marker != (uint64_t)CHAIN_LINK_REGISTER || link_register_is_caller(walk, entry, end)))
                add_frame(walk, *entry,
                          walk->frames.count == walk->leaf || marker == (uint64_t)CHAIN_INTERRUPTED ? PLACE_OF_CODE
                                                                                                    : callers);
            walk->link_is_zero |= walk->entry_count == LINK_ENTRY && !*entry;
            walk->slot_is_zero |= walk->entry_count == SLOT_ENTRY && !*entry;
            walk->entry_count++;
            marker = 0;
            continue;
        }
        marker = *entry;
        if ((int64_t)marker > CHAIN_LINK_REGISTER)
            enter_context(walk, marker);
        else
            walk->needs_repair = false;
        if (marker == (uint64_t)CHAIN_CALL_SITES)
            callers = PLACE_OF_CODE;
    }
    drop_stale_return_address(walk);
}

static const struct stack *keep_stack(struct chain_walk *walk)
{
    // Frames are mixed apart from each other, so that the processor overlaps them.
    uint64_t hash = 0, depth = 0;
    vector_each (frame, &walk->frames) {
        const struct place *place = frame->place;
        uint64_t where = place == walk->junk ? 0 : hash_mix(place->offset, (place->dso->index * 4 + place->kind) << 44);
        depth++;
        hash += hash_mix(where + depth * 0xbf58476d1ce4e5b9ULL, frame->ip);
    }
    uint64_t id = hash_to_id(hash_mix(hash, depth));
    struct pointer_entry *entry = walk->frames.count ? map_put(&walk->recording->stacks, &id) : NULL;
    if (!entry || entry->value)
        return entry ? entry->value : NULL;
    size_t size = walk->frames.count * sizeof(struct frame);
    struct stack *stack = arena_allocate(&walk->recording->pool.arena, sizeof *stack + size);
    if (stack) {
        *stack = (struct stack){(int64_t)id, walk->frames.count};
        memcpy(stack->frames, walk->frames.items, size);
    }
    return entry->value = stack;
}

const struct stack *stack_of_chain(struct recording *recording, struct resolver *resolver,
                                   const struct chain_in_context *chain, struct task *task)
{
    struct chain_walk walk = {recording, resolver, chain, task, .mode = chain->mode};
    if (vector_reserve(&walk.frames, chain->count))
        walk_chain(&walk);
    const struct stack *stack = task_ok(task) ? keep_stack(&walk) : NULL;
    vector_free(&walk.frames);
    return stack;
}

const struct stack *stack_of_sample(struct sample_stream *stream, callchain *chain)
{
    struct recording *recording = stream->recording;
    if (!resolver_open(&stream->resolver, recording, stream->task) || !callchain_read(stream, chain))
        return NULL;
    struct chain_in_context context = chain_of_sample(stream, chain);
    uint64_t key = chain_hash(&stream->resolver, &context);
    const struct stack *stack = pointer_map_get(&recording->stacks_by_chain, key);
    if (!stack && (stack = stack_of_chain(recording, &stream->resolver, &context, stream->task)))
        pointer_map_set(&recording->stacks_by_chain, key, stack);
    return stack;
}
