// One function for each way that control can reach a sample. Labels name the instructions, and the parameters give
// the registers their types.
struct item {
    long first, second, third;
    long (*visit)(struct item *);
    char name[32];
};

#define CODE(text) __asm__ volatile(text ::"D"(item), "S"(other) : "rax", "rcx", "memory")
#define FUNCTION(name) __attribute__((noinline)) void name(struct item *item, struct item *other)

FUNCTION(straight)
{
    CODE("nop; load: mov (%%rdi), %%rax; second_load: mov 8(%%rsi), %%rcx; addition: add $1, %%rax;"
         "store: mov %%rax, 16(%%rdi); atomic: lock incq 8(%%rdi); fenced: mov %%rax, (%%rdi); mfence;"
         "last_load: mov 16(%%rsi), %%rax; the_return:");
}

FUNCTION(fused)
{
    CODE("nop; comparison: cmp %%rax, 8(%%rdi); je fused_taken; fused_not_taken: nop; ret; fused_taken: nop;"
         "mov (%%rdi), %%rax; unfused_branch: jne fused_end; after_unfused: nop; fused_end:");
}

FUNCTION(join_of_two_fields)
{
    CODE("nop; left: cmp %%rax, (%%rdi); left_branch: jl two_fields; nop; right: mov 8(%%rdi), %%rax; two_fields: nop");
}

FUNCTION(join_of_one_field)
{
    CODE("nop; cmp %%rax, 8(%%rdi); je one_field; nop; mov 8(%%rsi), %%rax; one_field: nop");
}

FUNCTION(join_with_rare_path)
{
    CODE("nop; common: cmpq $77, 16(%%rdi); je rare; rejoined: nop; ret; rare: add $1, %%rax; in_rare: jmp rejoined");
}

FUNCTION(load_before_loop)
{
    CODE("nop; mov (%%rdi), %%rax; loop_head: sub $1, %%rax; jne loop_head");
}

FUNCTION(repeats)
{
    CODE("mov (%%rsi), %%rcx; repeated: rep stosb; after_repeated: nop");
}

FUNCTION(callee)
{
    CODE("nop");
}

FUNCTION(dispatch)
{
    CODE("nop; indirect_call: call *24(%%rdi); after_call: nop");
}

FUNCTION(outer)
{
    CODE("nop; direct_call: call dispatch; after_direct_call: nop");
}
