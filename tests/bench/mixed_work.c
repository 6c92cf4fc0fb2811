// A fixed amount of several kinds of work. With -DEXTRA=30, `checksum` does 30% more.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#ifndef EXTRA
#define EXTRA 0
#endif

enum { ROUNDS = 60, ITEMS = 1 << 18, SORTED = 4000, FORMATTED = 4000 };

static uint32_t next[ITEMS], keys[SORTED];
static volatile uint64_t sink;

__attribute__((noinline)) static void checksum(void)
{
    uint64_t sum = sink;
    for (int i = 0; i < 12000 * (100 + EXTRA); i++)
        sum = (sum ^ next[i % ITEMS]) * 0x100000001b3;
    sink = sum;
}

__attribute__((noinline)) static void chase(void)
{
    uint32_t item = sink % ITEMS;
    for (int i = 0; i < 100000; i++)
        item = next[item];
    sink = item;
}

__attribute__((noinline)) static void count_primes(void)
{
    for (unsigned number = 2; number < 20000; number++) {
        unsigned divisor = 2;
        while (divisor * divisor <= number && number % divisor)
            divisor++;
        sink += divisor;
    }
}

static int compare_keys(const void *left, const void *right)
{
    return (*(const uint32_t *)left > *(const uint32_t *)right) - (*(const uint32_t *)left < *(const uint32_t *)right);
}

static void sort_and_format(void)
{
    char text[32];
    for (int i = 0; i < SORTED; i++)
        keys[i] = next[i] * 2654435761u;
    qsort(keys, SORTED, sizeof *keys, compare_keys);
    for (int i = 0; i < FORMATTED; i++)
        sink += snprintf(text, sizeof text, "%u %x", keys[i], keys[i]);
}

int main(void)
{
    for (uint32_t i = 0; i < ITEMS; i++)
        next[i] = (i * 1664525 + 1013904223) % ITEMS;
    for (int round = 0; round < ROUNDS; round++) {
        checksum();
        chase();
        count_primes();
        sort_and_format();
    }
}
