#include "streams/traced_code.h"

#include "symbols/place.h"

uint64_t trace_moment(const struct recording *recording, int64_t time, uint64_t position)
{
    if (!recording->file->is_timed)
        return position;
    return time == UNKNOWN ? UINT64_MAX : (uint64_t)time;
}

static void identify(void *context, struct trace_context *who, int64_t time, uint64_t position)
{
    struct traced_code *traced = context;
    struct resolver *resolver = &traced->resolver;
    who->moment = trace_moment(traced->recording, time, position);
    if (who->pid == UNKNOWN)
        who->pid = resolve_pid(resolver, who->tid, who->moment);
    const struct space *space = resolve_space(resolver, who->pid, who->moment);
    who->address_space = resolve_code_version(resolver, space, who->moment);
    if (traced->poke_times.count && who->mode != MODE_USER)
        who->address_space = hash_mix(who->address_space, numbers_count_up_to(&traced->poke_times, who->moment));
    who->is_known = space;
}

static struct place place_of(struct traced_code *traced, const struct trace_context *who, uint64_t ip)
{
    struct resolver *resolver = &traced->resolver;
    const struct space *space = resolve_space(resolver, who->pid, who->moment);
    return place_make(resolve_code(resolver, space, who->moment, who->mode, ip), PLACE_OF_CODE);
}

// What the pokes at one address had left there by a moment. `*index` is that of the first, and is moved past the last.
static struct bytes poked_bytes(const struct live_code *live, size_t *index, uint64_t moment)
{
    const struct text_poke *first = &live->pokes.items[*index];
    struct bytes bytes = first->before;
    for (; *index < live->pokes.count && live->pokes.items[*index].address == first->address; ++*index)
        if (live->pokes.items[*index].time <= moment)
            bytes = live->pokes.items[*index].after;
    return bytes;
}

// A kernel changes its code while it is traced, as for a static key. `code` is a copy from some other time. This gives
// what was poked at `ip`, or else as much of the copy as was true.
static struct bytes with_pokes(const struct live_code *live, struct bytes code, uint64_t ip, uint64_t moment)
{
    enum { MOST_SITES_COMPARED = 16 };
    size_t index = vector_count_up_to(&live->pokes, address, ip);
    if (index)
        index = vector_count_up_to(&live->pokes, address, live->pokes.items[index - 1].address - 1);
    for (unsigned compared = 0; index < live->pokes.count; compared++) {
        uint64_t address = live->pokes.items[index].address;
        struct bytes poked = poked_bytes(live, &index, moment);
        uint64_t skipped = address < ip ? ip - address : 0, ahead = address > ip ? address - ip : 0;
        if (skipped >= poked.size)
            continue;
        poked = (struct bytes){poked.data + skipped, poked.size - skipped};
        if (ahead && ahead >= code.size)
            break;
        bool is_true = poked.size <= code.size - ahead && !memcmp(code.data + ahead, poked.data, poked.size);
        if (!is_true || compared >= MOST_SITES_COMPARED)
            return ahead ? (struct bytes){code.data, ahead} : poked;
    }
    return code;
}

static struct trace_code find_code(void *context, const struct trace_context *who, uint64_t ip)
{
    struct traced_code *traced = context;
    struct dso_set *dsos = &traced->recording->dsos;
    bool may_be_kernel = who->mode == MODE_KERNEL || who->mode == MODE_UNKNOWN;
    pthread_mutex_lock(&dsos->lock);
    struct place place = place_of(traced, who, ip);
    struct trace_code code = {.owner = place.dso, .offset = ip};
    if (may_be_kernel) {
        code.bytes = live_code_at(&dsos->live_code, ip);
    } else {
        code.path = place.dso->path;
        code.offset = place.offset;
    }
    if (!code.bytes.size && place_with_address(&place, traced->task) && place.address != UNKNOWN &&
        dso_binary(place.dso)) {
        code.bytes = binary_bytes(dso_binary(place.dso), place.address);
        code.is_unlinked = place.dso->kind == DSO_MODULE;
    }
    pthread_mutex_unlock(&dsos->lock);
    if (may_be_kernel && traced->poke_times.count)
        code.bytes = with_pokes(&dsos->live_code, code.bytes, ip, who->moment);
    return code;
}

static const char *find_function(void *context, const struct trace_context *who, uint64_t ip)
{
    struct traced_code *traced = context;
    pthread_mutex_lock(&traced->recording->dsos.lock);
    struct place place = place_of(traced, who, ip);
    place_with_symbol(&place, traced->task);
    pthread_mutex_unlock(&traced->recording->dsos.lock);
    return place.symbol;
}

void traced_code_open(struct traced_code *code, struct recording *recording, struct task *task)
{
    code->host = (struct trace_host){code, identify, find_code, find_function, &code->blocks};
    code->recording = recording;
    code->task = task;
    resolver_open(&code->resolver, recording, task);
    if (!recording->file->is_timed)
        return;
    vector_each (poke, &recording->dsos.live_code.pokes)
        (void)vector_push(&code->poke_times, poke->time);
    (void)numbers_sort(&code->poke_times);
}

void traced_code_close(struct traced_code *code)
{
    vector_free(&code->poke_times);
    block_cache_free(&code->blocks);
}
