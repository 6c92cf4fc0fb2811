// Visits many sessions in a scattered order, and uses four members of each.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#ifndef MEMBERS
#define MEMBERS "members.inc"
#endif

struct session {
#include MEMBERS
} __attribute__((aligned(64)));

enum { COUNT = 1 << 17, VISITS = 30000000 };

struct session sessions[COUNT];

int main(void)
{
    clock_t start = clock();
    for (unsigned i = 0; i < VISITS; i++) {
        volatile struct session *session = &sessions[i * 40503 % COUNT];
        session->bytes_sent += session->window;
        session->packets_sent++;
        session->sequence++;
    }
    printf("%ld ms\n", (long)((clock() - start) * 1000 / CLOCKS_PER_SEC));
    return EXIT_SUCCESS;
}
