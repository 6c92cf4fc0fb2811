// Two ways that lead to one instruction on powerpc, where only the condition register tells which.
struct pair {
    long first, second;
};

void choose(struct pair *pair)
{
    __asm__ volatile("nop; ld 6, 0(%0); after_evidence: nop; nop; beq 7, join; load: ld 5, 8(%0);"
                     "join: nop" ::"b"(pair));
}
