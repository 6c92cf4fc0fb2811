// Looks up keys in a sorted table: by scanning, or with -DBISECT by halving.
#include <stdio.h>

enum { ENTRIES = 512, LOOKUPS = 1500000 };

struct entry {
    unsigned key, value;
};

static struct entry table[ENTRIES];

__attribute__((noinline)) static const struct entry *find(unsigned key)
{
    const struct entry *entry = table;
#ifdef BISECT
    for (unsigned step = ENTRIES / 2; step; step /= 2)
        entry += entry[step].key <= key ? step : 0;
#else
    while (entry->key < key)
        entry++;
#endif
    return entry;
}

int main(void)
{
    unsigned sum = 0;
    for (unsigned i = 0; i < ENTRIES; i++)
        table[i] = (struct entry){i, i * i};
    for (unsigned i = 0; i < LOOKUPS; i++)
        sum += find(i * 7919 % ENTRIES)->value;
    printf("%u\n", sum);
    return 0;
}
