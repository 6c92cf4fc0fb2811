#pragma once

struct link {
    struct link *next, *prev;
};
struct owner {
    long id;
    int uid, gid;
    long refs;
};
struct node {
    long key;
    int weight;
    struct node *next;
    short small, other;
    struct owner *owner;
    struct link lru;
    void *private;
};
struct point {
    double x, y, z;
};
struct shape {
    int kind;
    struct point corners[4];
    int grid[3][5];
    struct {
        char tag;
        struct {
            int depth;
        };
    } inner;
    long last;
};
struct message {
    int length;
    short words[];
};
struct flags {
    long before;
    unsigned low : 3, middle : 2, high : 3, wide : 12;
};
struct variant {
    int tag;
    union {
        char letter;
        struct owner *owner;
        double real;
    } u;
    union {
        int left, right;
    } same;
};
struct item {
    char name[56];
    long value;
};
struct table {
    struct pair_of_longs {
        long low, high;
    } head;
    struct link buckets[8];
};
struct packet {
    long length;
    char control[48] __attribute__((aligned(8)));
};
struct page {
    unsigned long flags, count;
};
struct folio {
    union {
        struct {
            unsigned long flags, count;
        };
        struct page page;
    };
    long more;
};
struct tree_node {
    union {
        long slot[16];
        struct {
            long pivot[8], slot[8];
        } range;
    };
};
struct named_lock {
    struct link base;
    long name;
};
struct operations {
    struct owner *(*find)(long);
};
typedef struct {
    int first, second;
} pair;

extern struct node *external_node(void);
extern void *external_memory(void);
extern void external_work(void);
extern void external_fill(struct owner *);
extern void external_find(struct node **);
extern void external_keep(struct node *);
extern void external_bytes(char *);
extern void external_fail(void) __attribute__((noreturn));
extern struct shape *external_give_up(void) __attribute__((noreturn));
extern void external_pair(struct pair_of_longs *);

extern struct node external_global;
