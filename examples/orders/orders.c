// Adds up the open orders of customers who pay on account. Nothing in the source says which line is the slow one.
#include <stdio.h>
#include <stdlib.h>

enum { CUSTOMERS = 1 << 21, ORDERS = 1 << 21, ROUNDS = 30 };

struct customer {
    char name[48];
    long credit_limit;
    int pays_on_account;
};

struct order {
    struct customer *customer;
    long amount;
    int is_open;
};

__attribute__((noinline)) static long owed(const struct order *orders)
{
    long total = 0;
    for (const struct order *order = orders; order < orders + ORDERS; order++)
        if (order->is_open && order->customer->pays_on_account)
            total += order->amount;
    return total;
}

static long pick(long count)
{
    static unsigned long state = 1;
    state = state * 6364136223846793005UL + 1;
    return (long)(state >> 33) % count;
}

int main(void)
{
    struct customer *customers = calloc(CUSTOMERS, sizeof *customers);
    struct order *orders = calloc(ORDERS, sizeof *orders);
    if (!customers || !orders)
        exit(1);
    for (long i = 0; i < CUSTOMERS; i++)
        customers[i].pays_on_account = pick(100) > 0;
    for (long i = 0; i < ORDERS; i++)
        orders[i] = (struct order){&customers[pick(CUSTOMERS)], pick(1000), 1};
    long total = 0;
    for (int round = 0; round < ROUNDS; round++) {
        orders[round].is_open = 0;
        total += owed(orders);
    }
    printf("%ld\n", total);
    return 0;
}
