// Threads that share cache lines in known ways. It takes the way (fields, counter, neighbours or table) and a number of
// rounds. With -DPADDED, nothing is shared falsely.
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define KEEP __attribute__((noinline))
#define LINE __attribute__((aligned(128)))
#ifdef PADDED
#define APART LINE
#else
#define APART
#endif

enum { THREADS = 4, ENTRIES = 1 << 14 };

struct stats {
    long hits;
    long limit APART;
};

struct counter {
    long total;
};

struct slot {
    long count APART;
};

struct entry {
    long key, uses;
    char name[48];
};

volatile struct stats stats LINE;
struct counter counter LINE;
volatile struct slot slots[THREADS] LINE;
volatile struct entry *table;
const char *way;
long rounds;
pthread_t threads[THREADS];

KEEP void count_hit(volatile struct stats *s)
{
    s->hits++;
}

KEEP long read_limit(volatile struct stats *s)
{
    return s->limit;
}

KEEP void add_to_total(struct counter *c)
{
    __atomic_fetch_add(&c->total, 1, __ATOMIC_RELAXED);
}

KEEP void count_in_slot(volatile struct slot *slot)
{
    slot->count++;
}

KEEP long use_entry(volatile struct entry *entry)
{
    entry->uses++;
    return entry->key;
}

static void *work(void *argument)
{
    long thread = (pthread_t *)argument - threads;
    unsigned long random = thread + 1;
    for (long round = 0; round < rounds; round++) {
        if (strstr(way, "fields"))
            thread ? (void)read_limit(&stats) : count_hit(&stats);
        if (strstr(way, "counter"))
            add_to_total(&counter);
        if (strstr(way, "neighbours"))
            count_in_slot(&slots[thread]);
        random = random * 6364136223846793005UL + 1442695040888963407UL;
        if (strstr(way, "table"))
            use_entry(&table[(random >> 33) % ENTRIES]);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    way = argv[1];
    rounds = atol(argv[2]);
    table = aligned_alloc(128, ENTRIES * sizeof *table);
    for (long i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, &threads[i]);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
