#include "symbols/live_code.h"

static int compare_pokes(const void *a, const void *b)
{
    const struct text_poke *first = a, *second = b;
    int order = COMPARE(first->address, second->address);
    return order ? order : COMPARE(first->time, second->time);
}

static void settle_pokes(struct live_code *live, uint64_t first_time, uint64_t last_time)
{
    vector_sort(&live->pokes, compare_pokes);
    vector_each (poke, &live->pokes) {
        bool is_first = poke == live->pokes.items || poke[-1].address != poke->address;
        if (is_first &&
            !vector_push(&live->sites, (struct poked_site){poke->address, poke->before.size, poke->before.data}))
            return;
        struct poked_site *site = vector_last(&live->sites);
        bool has_times = poke->time && last_time;
        if (has_times && poke->time < first_time)
            *site = (struct poked_site){poke->address, poke->after.size, poke->after.data};
        else if (!has_times || poke->time <= last_time)
            *site = (struct poked_site){poke->address, poke->after.size, NULL};
    }
}

void live_code_open(struct live_code *live, const char *recording, uint64_t first_time, uint64_t last_time)
{
    LOCAL_TEXT(path);
    const char *reason;
    text_format(&path, "%s/kcore_dir/kcore", recording);
    live->kcore = image_open_lazily(text_string(&path), &reason);
    settle_pokes(live, first_time, last_time);
    vector_each (site, &live->sites) {
        struct bytes copied = live_code_at(live, site->address);
        if (site->bytes && site->size && site->size <= copied.size)
            memcpy((uint8_t *)copied.data, site->bytes, site->size);
    }
}

void live_code_free(struct live_code *live)
{
    image_free(live->kcore);
    vector_free(&live->pokes);
    vector_free(&live->sites);
    *live = (struct live_code){0};
}

struct bytes live_code_at(const struct live_code *live, uint64_t ip)
{
    return live->kcore ? image_bytes_at(live->kcore, ip) : (struct bytes){0};
}
