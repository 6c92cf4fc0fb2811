// A program whose calls, loops and field accesses are known, for tests of traces. It takes a number of rounds.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))

enum { THREADS = 2, ACCOUNTS = 25, DEPTH = 5, KEYS = 40 };

struct account {
    long balance;
    int deposits;
    short flags;
};

// Per call: ACCOUNTS loads of `flags`, and a load and a store of `balance` and `deposits` in every fifth account.
KEEP void deposit(volatile struct account *accounts, int count)
{
    for (int i = 0; i < count; i++) {
        if (accounts[i].flags) {
            accounts[i].balance += 10;
            accounts[i].deposits++;
        }
    }
}

KEEP int descend(int depth)
{
    volatile int result = depth ? descend(depth - 1) : getppid();
    return result;
}

KEEP int compare(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

KEEP void sort_keys(int seed)
{
    int keys[KEYS];
    char text[32];
    for (int i = 0; i < KEYS; i++)
        keys[i] = (i + seed) * 7919 % 101;
    qsort(keys, KEYS, sizeof *keys, compare);
    snprintf(text, sizeof text, "%d %x", keys[0], seed);
}

KEEP void *test_thread(void *rounds)
{
    static __thread struct account accounts[ACCOUNTS];
    for (int i = 0; i < ACCOUNTS; i += 5)
        accounts[i].flags = 1;
    for (long round = 0; round < *(long *)rounds; round++) {
        deposit(accounts, ACCOUNTS);
        descend(DEPTH);
        sort_keys((int)round);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    long rounds = argc > 1 ? atol(argv[1]) : 1;
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, test_thread, &rounds);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
