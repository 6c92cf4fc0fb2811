#include "streams/stack.h"

// On powerpc the leaf is followed by the link register, and by the slot where the leaf would save that. Either may be
// stale. In its own chains, the kernel writes 0 for one that is not its code, and for a slot that equals the register.
enum { NO_ENTRY, LINK_ENTRY, SLOT_ENTRY };

// Most chains give a stack that is known already, so a frame gets its place only when the stack is kept.
struct located_frame {
    uint64_t ip;
    struct location location;
    enum place_kind kind;
};

static uint64_t hash_of_location(const struct located_frame *frame)
{
    return hash_mix(frame->location.offset, (frame->location.dso->index * 4 + frame->kind) << 44);
}

enum { UNCHAINED_COUNT = 1 << 14 };

struct chain_walk {
    struct frame_sites *sites;
    struct resolver *resolver;
    const struct chain_in_context *chain;
    struct located_frame *frames; // with room for every entry
    size_t count;
    struct dso *nowhere; // holds every address that is no code
    uint64_t *unchained; // the reader's
    enum mode mode;
    enum stack_end end;
    size_t leaf;        // the first frame in the present mode
    size_t entry_count; // in the present mode, zeros included
    bool needs_repair, link_is_zero, slot_is_zero;
};

static bool is_marker(uint64_t entry)
{
    return entry >= (uint64_t)PERF_CONTEXT_MAX;
}

static bool is_own_marker(uint64_t entry)
{
    return entry >= (uint64_t)CHAIN_END && entry <= (uint64_t)CHAIN_LINK_REGISTER;
}

// Only powerpc leaves the user half, and only to begin it again below a signal. Anything else there is junk.
static bool changes_mode(uint64_t entry, bool is_in_user_half)
{
    if (is_in_user_half)
        return entry == PERF_CONTEXT_USER;
    return is_marker(entry) && !is_own_marker(entry);
}

static enum mode mode_of_marker(uint64_t marker)
{
    switch (marker) {
    case PERF_CONTEXT_KERNEL: return MODE_KERNEL;
    case PERF_CONTEXT_USER: return MODE_USER;
    case PERF_CONTEXT_GUEST_KERNEL: return MODE_GUEST_KERNEL;
    case PERF_CONTEXT_HV: return MODE_HYPERVISOR;
    default: return MODE_GUEST_USER;
    }
}

// False if the address is no code. A leaf is code wherever it is mapped.
ALWAYS_INLINE bool locate_frame(struct resolver *resolver, const struct chain_in_context *chain, enum mode mode,
                                bool is_leaf, uint64_t ip, struct location *location)
{
    if (mode == MODE_USER && locate_user_code(resolver, chain->space, chain->moment, ip, location))
        return true;
    // While the kernel runs an exec, the user half of the stack is still the old program's.
    if (mode == MODE_USER && chain->mode == MODE_KERNEL && chain->space &&
        locate_user_code(resolver, chain->space->before_exec, chain->moment, ip, location))
        return true;
    if (mode == MODE_USER && !is_leaf)
        return false;
    *location = resolve_code(resolver, chain->space, chain->moment, mode, ip);
    return location->dso->kind != DSO_NOWHERE;
}

// Code that is mapped elsewhere in the meantime, as a JIT compiler's is all the time, leaves this the same.
static uint64_t key_of_chain(struct resolver *resolver, const struct chain_in_context *chain)
{
    enum mode mode = chain->mode;
    uint64_t key = hash_bytes(chain->entries, chain->count * sizeof *chain->entries, mode);
    bool is_leaf = true, is_in_user_half = false;
    for (size_t i = 0; i < chain->count; i++) {
        uint64_t entry = chain->entries[i];
        struct location location;
        if (changes_mode(entry, is_in_user_half)) {
            mode = mode_of_marker(entry);
            is_in_user_half = mode == MODE_USER;
            is_leaf = true;
        }
        if (!entry || is_marker(entry))
            continue;
        if (locate_frame(resolver, chain, mode, is_leaf, entry, &location))
            key += hash_mix(location.offset, hash_mix(location.dso->index << 16, i));
        is_leaf = false;
    }
    return key;
}

struct chain_in_context chain_of_sample(struct sample_stream *stream, callchain *chain)
{
    struct chain_in_context context = chain_without_key(stream, chain);
    uint64_t hash = chain_quick_hash(&stream->resolver, &context);
    struct recent_chain *recent = &chain->recent[hash % LENGTH(chain->recent)];
    if (recent->quick_hash != hash)
        *recent = (struct recent_chain){hash, key_of_chain(&stream->resolver, &context)};
    context.key = recent->key;
    return context;
}

ALWAYS_INLINE void add_frame(struct chain_walk *walk, uint64_t ip, enum place_kind kind)
{
    struct located_frame *frame = &walk->frames[walk->count];
    frame->ip = ip;
    frame->kind = kind;
    if (!locate_frame(walk->resolver, walk->chain, walk->mode, walk->count == walk->leaf, ip, &frame->location)) {
        frame->location = (struct location){walk->nowhere, UNKNOWN};
        frame->kind = PLACE_OF_CODE;
    }
    walk->count++;
}

ALWAYS_INLINE const struct frame_site *site_of(const struct chain_walk *walk, const struct located_frame *frame,
                                               unsigned facts)
{
    return frame_site_at(walk->sites, frame->location, frame->kind, facts);
}

static bool is_code(const struct chain_walk *walk, size_t depth)
{
    return walk->frames[depth].location.dso != walk->nowhere;
}

static const struct frame_rules *rules_of(struct chain_walk *walk, const struct located_frame *frame)
{
    const struct frame_site *site = site_of(walk, frame, SITE_RULES);
    return site ? site->rules : NULL;
}

static int64_t function_of(struct chain_walk *walk, const struct located_frame *frame)
{
    const struct frame_site *site = site_of(walk, frame, SITE_FUNCTION);
    return site ? site->function : UNKNOWN;
}

static bool share_function(struct chain_walk *walk, const struct located_frame *a, const struct located_frame *b)
{
    if (a->location.dso != b->location.dso)
        return false;
    int64_t function = function_of(walk, a);
    return function != UNKNOWN && function == function_of(walk, b);
}

static size_t stale_entry(struct chain_walk *walk, const struct located_frame *frames, size_t count)
{
    if (walk->slot_is_zero && walk->mode != MODE_USER)
        return NO_ENTRY;
    const struct frame_rules *rules = rules_of(walk, &frames[0]);
    if (rules && !frame_has_own_space(rules, walk->sites->recording->arch))
        return NO_ENTRY;
    if (rules)
        return frame_return_address(rules) == RETURN_ADDRESS_IN_LINK_REGISTER ? SLOT_ENTRY : LINK_ENTRY;
    bool repeats = count > SLOT_ENTRY && !walk->slot_is_zero && frames[LINK_ENTRY].ip == frames[SLOT_ENTRY].ip;
    return repeats || share_function(walk, &frames[0], &frames[LINK_ENTRY]) ? LINK_ENTRY : NO_ENTRY;
}

static void drop_stale_return_address(struct chain_walk *walk)
{
    struct located_frame *frames = walk->frames + walk->leaf;
    size_t count = walk->count - walk->leaf;
    if (!walk->needs_repair || !walk->sites->recording->arch->callchain_holds_link_register || count < 2)
        return;
    size_t stale = stale_entry(walk, frames, count);
    // A zero became no frame, so it needs no dropping, and what follows it has moved up.
    if (stale == NO_ENTRY || (stale == LINK_ENTRY ? walk->link_is_zero : walk->slot_is_zero))
        return;
    stale -= walk->link_is_zero;
    if (stale >= count)
        return;
    memmove(frames + stale, frames + stale + 1, (count - stale - 1) * sizeof *frames);
    walk->count--;
}

// Code that cannot be read, such as a JIT compiler's, gets the benefit of the doubt.
static bool follows_call(struct chain_walk *walk, size_t depth)
{
    const struct frame_site *site = is_code(walk, depth) ? site_of(walk, &walk->frames[depth], SITE_CALL) : NULL;
    return site && site->call != CALL_ABSENT;
}

// What a function with a frame pointer returns to is code, even if no mapping of it was recorded, as for `mremap`.
static bool is_vouched_for(struct chain_walk *walk, size_t depth)
{
    if (walk->frames[depth].ip < FIRST_PAGE_END)
        return false;
    // Without frame pointers nearly every chain comes here, and a small table misses the cache less than the sites do.
    const struct located_frame *callee = &walk->frames[depth - 1];
    uint64_t hash = hash_of_location(callee);
    if (walk->unchained && walk->unchained[hash % UNCHAINED_COUNT] == hash)
        return false;
    if (frame_is_chained(rules_of(walk, callee), walk->sites->recording->arch))
        return true;
    if (walk->unchained)
        walk->unchained[hash % UNCHAINED_COUNT] = hash;
    return false;
}

// In code without frame pointers, the kernel takes any data that the register leads to for a frame. From the first
// address that is no code, the chain is kept only up to the last that a call could return to.
static size_t end_of_code(struct chain_walk *walk)
{
    size_t first = walk->leaf, end = walk->count;
    while (first < end && is_code(walk, first))
        first++;
    // An unmapped leaf shows that the mappings are not known.
    if (first == end || first == walk->leaf)
        return end;
    if (is_vouched_for(walk, first)) {
        const struct timeline *timeline = walk->resolver->timeline;
        if (timeline->lost_records || timeline->unfinished_maps)
            return end;
        first++;
    }
    while (end > first && !follows_call(walk, end - 1))
        end--;
    // A thread's first function may return to an address that the runtime made up.
    if (end > first && end < walk->count && is_code(walk, end))
        end++;
    return end;
}

// Junk may also be in code: a pointer to a function, in the data that the register leads to.
static bool ends_in_function_pointer(struct chain_walk *walk)
{
    if (walk->count < walk->leaf + 2 || !is_code(walk, walk->count - 1) || follows_call(walk, walk->count - 1))
        return false;
    const struct located_frame *last = &walk->frames[walk->count - 1];
    const struct frame_site *site = site_of(walk, last, SITE_FUNCTION | SITE_RULES);
    if (!site || !site->starts_function || (site->rules && site->rules->is_signal_frame))
        return false;
    const struct frame_rules *callee = rules_of(walk, last - 1);
    return callee && !frame_is_chained(callee, walk->sites->recording->arch);
}

static void drop_junk(struct chain_walk *walk)
{
    size_t count = walk->count;
    walk->count = end_of_code(walk);
    while (ends_in_function_pointer(walk))
        walk->count--;
    if (walk->count < count)
        walk->end = END_IN_JUNK;
}

static void enter_mode(struct chain_walk *walk, enum mode mode)
{
    drop_stale_return_address(walk);
    walk->mode = mode;
    walk->end = mode == MODE_USER ? END_OF_CHAIN : END_OF_STACK;
    walk->leaf = walk->count;
    walk->entry_count = 0;
    walk->needs_repair = true;
    walk->link_is_zero = walk->slot_is_zero = false;
}

// A leaf that has not saved the link register is missing its caller from a chain of frame pointers.
static bool link_register_is_caller(struct chain_walk *walk, const uint64_t *link, const uint64_t *end)
{
    if (walk->count == walk->leaf || (link + 1 < end && link[1] == *link))
        return false;
    return frame_return_address(rules_of(walk, &walk->frames[walk->leaf])) == RETURN_ADDRESS_IN_LINK_REGISTER;
}

static void obey_marker(struct chain_walk *walk, uint64_t marker)
{
    uint64_t end = marker - (uint64_t)CHAIN_END;
    if (end < STACK_END_COUNT) {
        walk->end = end;
        return;
    }
    walk->needs_repair = false;
    if (marker == (uint64_t)CHAIN_UNWOUND || marker == (uint64_t)CHAIN_CALL_SITES)
        walk->end = END_OF_STACK;
}

// The frame after a kernel's entry for an interrupt or a fault made no call: it is at its next instruction.
static bool follows_interrupt(struct chain_walk *walk)
{
    const struct located_frame *last = &walk->frames[walk->count - 1];
    if (last->location.dso != walk->resolver->timeline->dsos->kernel)
        return false;
    const struct frame_site *site = site_of(walk, last, SITE_INTERRUPT);
    return site && site->enters_interrupt;
}

static void add_frames(struct chain_walk *walk)
{
    enum place_kind callers = PLACE_OF_RETURN;
    const uint64_t *end = walk->chain->entries + walk->chain->count;
    uint64_t marker = 0; // before the entry
    bool is_in_user_half = false;
    for (const uint64_t *entry = walk->chain->entries; entry < end; entry++) {
        if (changes_mode(*entry, is_in_user_half)) {
            enter_mode(walk, mode_of_marker(*entry));
            is_in_user_half = walk->mode == MODE_USER;
            continue;
        }
        if (is_own_marker(*entry)) {
            marker = *entry;
            obey_marker(walk, marker);
            if (marker == (uint64_t)CHAIN_CALL_SITES)
                callers = PLACE_OF_CODE;
            continue;
        }
        bool is_running = walk->count == walk->leaf || marker == (uint64_t)CHAIN_INTERRUPTED || follows_interrupt(walk);
        if (*entry && (marker != (uint64_t)CHAIN_LINK_REGISTER || link_register_is_caller(walk, entry, end)))
            add_frame(walk, *entry, is_running ? PLACE_OF_CODE : callers);
        walk->link_is_zero |= walk->entry_count == LINK_ENTRY && !*entry;
        walk->slot_is_zero |= walk->entry_count == SLOT_ENTRY && !*entry;
        walk->entry_count++;
        marker = 0;
    }
}

static int64_t id_of_stack(const struct chain_walk *walk)
{
    // Frames are mixed apart from each other, so that the processor overlaps them.
    uint64_t hash = walk->end;
    for (size_t depth = 0; depth < walk->count; depth++) {
        const struct located_frame *frame = &walk->frames[depth];
        uint64_t where = hash_of_location(frame);
        hash += hash_mix(where + (depth + 1) * 0xbf58476d1ce4e5b9ULL, frame->ip);
    }
    return hash_to_id(hash_mix(hash, walk->count));
}

void stack_reader_open(struct stack_reader *reader, const struct sample_stream *stream)
{
    *reader = (struct stack_reader){.sites = {stream->recording, stream->task, .is_one_of_many = true}};
    reader->unchained = memory_zeroed(UNCHAINED_COUNT, sizeof *reader->unchained);
}

void stack_reader_close(struct stack_reader *reader)
{
    frame_sites_free(&reader->sites);
    free(reader->unchained);
    vector_free(&reader->frames);
}

bool stack_reader_identify(struct stack_reader *reader, struct resolver *resolver, const struct chain_in_context *chain)
{
    if (!vector_reserve(&reader->frames, chain->count))
        return false;
    struct chain_walk walk = {&reader->sites,
                              resolver,
                              chain,
                              reader->frames.items,
                              .nowhere = resolver->timeline->dsos->nowhere,
                              .unchained = reader->unchained,
                              .mode = chain->mode};
    add_frames(&walk);
    drop_stale_return_address(&walk);
    if (walk.mode == MODE_USER && (walk.end == END_OF_CHAIN || walk.end == END_AT_LIMIT))
        drop_junk(&walk);
    reader->id = id_of_stack(&walk);
    reader->frames.count = walk.count;
    reader->end = walk.end;
    return walk.count;
}

struct stack_claim {
    const struct stack_reader *reader;
    struct stack *stack;
    bool is_new;
};

static void claim_stack(void *context)
{
    struct stack_claim *claim = context;
    struct recording *recording = claim->reader->sites.recording;
    uint64_t id = claim->reader->id;
    size_t size = sizeof(struct stack) + claim->reader->frames.count * sizeof(struct frame);
    struct pointer_entry *entry = map_put(&recording->stacks, &id);
    if (!entry)
        return;
    claim->is_new = !entry->value;
    if (claim->is_new)
        entry->value = arena_allocate(&recording->pool.arena, size);
    claim->stack = entry->value;
}

const struct stack *stack_reader_keep(struct stack_reader *reader)
{
    struct stack_claim claim = {reader};
    frame_sites_exclusively(&reader->sites, claim_stack, &claim);
    struct stack *stack = claim.stack;
    if (!stack || !claim.is_new)
        return stack;
    *stack = (struct stack){reader->id, 0, reader->end, reader->sites.recording->has_inlined_frames};
    vector_each (frame, &reader->frames) {
        const struct frame_site *site = frame_site_at(&reader->sites, frame->location, frame->kind, 0);
        if (!site)
            return NULL;
        stack->frames[stack->depth++] = (struct frame){(int64_t)frame->ip, site->place};
    }
    return stack;
}

const struct stack *stack_of_chain(struct recording *recording, struct resolver *resolver,
                                   const struct chain_in_context *chain, struct task *task)
{
    struct stack_reader reader CLEANUP(stack_reader_close) = {.sites = {recording, task}};
    return stack_reader_identify(&reader, resolver, chain) && task_ok(task) ? stack_reader_keep(&reader) : NULL;
}

const struct stack *stack_of_sample(struct sample_stream *stream, callchain *chain)
{
    struct recording *recording = stream->recording;
    if (!resolver_open(&stream->resolver, recording, stream->task) || !callchain_read(stream, chain))
        return NULL;
    struct chain_in_context context = chain_of_sample(stream, chain);
    const struct stack *stack = pointer_map_get(&recording->stacks_by_chain, context.key);
    if (stack)
        return stack;
    stack = stack_of_chain(recording, &stream->resolver, &context, stream->task);
    if (stack)
        pointer_map_set(&recording->stacks_by_chain, context.key, stack);
    return stack;
}

size_t stack_inlined_count(const struct stack *stack, size_t depth, struct task *task)
{
    struct place *place = stack->frames[depth].place;
    return stack->has_inlined_frames && place_with_inlined(place, task) ? place->inlined_count : 0;
}
