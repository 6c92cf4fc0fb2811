// A kernel that unmasks interrupts in each way that its architecture has.
__attribute__((section("__ksymtab"))) const int exported = 1;

void unmask(long *counter)
{
#if defined(__x86_64__)
    __asm__ volatile("nop; sti; incq (%0); masked_0: nop; nop; popf; masked_1: nop; incq (%0); plain_0: nop;"
                     "sti; hlt; plain_1: nop" ::"r"(counter));
#elif defined(__aarch64__)
    __asm__ volatile("nop; msr daifclr, 3; masked_0: ldr x1, [%0]; nop; msr daif, x1; isb; masked_1: nop;"
                     "msr daifset, 3; plain_0: nop; wfi; plain_1: nop" ::"r"(counter));
#else
    __asm__ volatile("nop; mtmsrd 4, 1; masked_0: ld 4, 0(%0); nop; plain_0: nop; plain_1: nop" ::"b"(counter));
#endif
}

#if defined(__powerpc__)
void replay_soft_interrupts(long *counter)
{
    ++*counter;
}
#endif
