#include "streams/frame_sites.h"

#include "frame_chain.h"
#include "symbols/jit.h"

void frame_sites_free(struct frame_sites *sites)
{
    map_free(&sites->kept);
}

// The lock is mostly held for less time than a sleeping thread takes to wake.
static void take_lock(pthread_mutex_t *lock)
{
    enum { TRIES = 500 };
    for (int i = 0; i < TRIES; i++)
        if (!pthread_mutex_trylock(lock))
            return;
    pthread_mutex_lock(lock);
}

void frame_sites_exclusively(struct frame_sites *sites, void (*work)(void *context), void *context)
{
    if (!sites->is_one_of_many) {
        work(context);
        return;
    }
    // The guard keeps a library that gives up for lack of memory from jumping past the unlock.
    take_lock(&sites->recording->dsos.lock);
    memory_guard(work, context);
    pthread_mutex_unlock(&sites->recording->dsos.lock);
}

struct site_lesson {
    struct frame_site *site;
    unsigned facts;
    struct task *task;
};

static const struct frame_rules *rules_at(const struct place *place)
{
    struct binary *binary = dso_binary(place->dso);
    uint64_t address = (uint64_t)place->address - (place->kind == PLACE_OF_RETURN);
    if (!binary)
        return jit_frame_rules(place->dso, address);
    return binary->arch == place->dso->set->arch ? binary_frame_rules(binary, address) : NULL;
}

static void find_call_before(struct frame_site *site, struct binary *binary)
{
    static const uint8_t varying_sizes[] = {5, 2, 6, 3, 7, 4, 8}; // of x86's calls, the commonest first
    const struct instruction_set *set = binary->arch->instructions;
    uint64_t address = site->place->address;
    if (!set || !binary->image->has_code)
        return;
    site->call = CALL_ABSENT;
    for (size_t i = 0; i < (set->width ? 1 : LENGTH(varying_sizes)); i++) {
        int64_t size = set->width ? set->width : varying_sizes[i];
        struct instruction call;
        if (binary_decode(binary, address - size, &call) && call.branch_kind == BRANCH_CALL && call.size == size) {
            site->call = CALL_FOUND;
            site->call_target = call.branch_target;
            return;
        }
    }
}

static bool has_extended_back_chain(const struct place *place)
{
    const struct frame_chain *chain = frame_chain_of(place->dso->set->arch);
    const struct binary *binary = dso_binary(place->dso);
    if (!chain || !chain->is_back_chain || !binary || !place->symbol || place->kind != PLACE_OF_CODE)
        return false;
    struct bytes code = image_some_bytes_at(binary->image, place->symbol_address, place->symbol_offset);
    return extends_back_chain(code, binary->big_endian);
}

static void find_function(struct frame_site *site, struct task *task)
{
    struct place here = place_make(site->key.location, PLACE_OF_CODE);
    if (!place_with_symbol(site->place, task) || !place_with_symbol(&here, task) ||
        !place_with_instruction(&here, task))
        return;
    site->function = site->place->symbol_address;
    site->starts_function = here.symbol_offset == 0;
    bool is_stub = here.symbol && (ends_with(here.symbol, "@plt") || strstr(here.symbol, ".plt_call."));
    site->has_no_frame = site->starts_function || is_stub || here.branch_kind == BRANCH_RETURN;
    site->has_extended_back_chain = !site->has_no_frame && has_extended_back_chain(site->place);
}

// Those of x86-64, then arm64. A powerpc kernel marks an interrupt in the chain itself.
static bool is_interrupt_entry(const char *symbol)
{
    static const char *const prefixes[] = {"asm_exc_", "asm_sysvec_", "asm_common_interrupt", "asm_spurious_interrupt"};
    static const char *const names[] = {"el1h_64_irq", "el1h_64_fiq", "el1h_64_sync", "el1_irq", "el1_sync"};
    return symbol && (starts_with_one_of(symbol, prefixes) || equals_one_of(symbol, names));
}

static void learn(void *context)
{
    const struct site_lesson *lesson = context;
    struct frame_site *site = lesson->site;
    if (!site->place) {
        site->place = place_at(site->key.location, site->key.kind);
        site->call_target = site->function = UNKNOWN;
    }
    struct place *place = site->place;
    if (!place || !lesson->facts || !place_with_address(place, lesson->task) || place->address == UNKNOWN)
        return;
    if (lesson->facts & SITE_RULES)
        site->rules = rules_at(place);
    if ((lesson->facts & SITE_CALL) && dso_binary(place->dso))
        find_call_before(site, dso_binary(place->dso));
    if ((lesson->facts & SITE_INTERRUPT) && place_with_symbol(place, lesson->task))
        site->enters_interrupt = is_interrupt_entry(place->symbol);
    if (lesson->facts & SITE_FUNCTION)
        find_function(site, lesson->task);
}

const struct frame_site *frame_site_learn(struct frame_sites *sites, const struct frame_site_key *key, unsigned facts)
{
    struct frame_site *site = &sites->last;
    if (sites->is_one_of_many)
        site = map_put(&sites->kept, key);
    else
        *site = (struct frame_site){*key};
    if (!site)
        return NULL;
    struct site_lesson lesson = {site, facts & ~site->known, sites->task};
    frame_sites_exclusively(sites, learn, &lesson);
    site->known |= facts;
    return site->place && task_ok(sites->task) ? site : NULL;
}
