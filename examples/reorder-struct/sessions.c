// Visits many sessions in a scattered order, and uses four members of each.
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>

#ifndef MEMBERS
#define MEMBERS "members.inc"
#endif

struct session {
#include MEMBERS
} __attribute__((aligned(64)));

enum { COUNT = 1 << 17, VISITS = 10000000 };

struct session sessions[COUNT];

// Each kind of visit starts with another member.
static void visit(volatile struct session *session, unsigned kind)
{
    switch (kind) {
    case 0: session->bytes_sent += session->window; break;
    case 1: session->packets_sent++; break;
    case 2: session->sequence++; break;
    default: session->bytes_sent = 0;
    }
    session->sequence = session->bytes_sent ^ session->packets_sent ^ session->window;
}

int main(void)
{
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0); // huge pages would leave few faults to record
    clock_t start = clock();
    for (unsigned i = 0; i < VISITS; i++)
        visit(&sessions[i * 40503 % COUNT], i / 7 % 4);
    printf("%ld ms\n", (long)((clock() - start) * 1000 / CLOCKS_PER_SEC));
    return EXIT_SUCCESS;
}
