// What single instructions are lifted to. The bytes are the assembler's, for the text beside them.
#include "timing.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define CODE(text) (&(struct code){{(const uint8_t *)(text), sizeof(text) - 1}})

static bool loads_signed(const struct code *code)
{
    struct lifted lifted;
    assert_true(arm64_instructions.lift(code, &lifted));
    for (unsigned i = 0; i < lifted.count; i++)
        if (lifted.operations[i].kind == OP_LOAD)
            return lifted.operations[i].flags & IS_SIGNED;
    fail();
    return false;
}

static void only_ldpsw_extends_the_sign_of_a_pair(void **state)
{
    (void)state;
    assert_true(loads_signed(CODE("\x40\x04\x40\x69")));  // ldpsw x0, x1, [x2]
    assert_false(loads_signed(CODE("\x40\x04\x40\x29"))); // ldp w0, w1, [x2]
    assert_false(loads_signed(CODE("\x40\x04\x40\x6d"))); // ldp d0, d1, [x2]
}

static void only_a_plain_load_leaves_its_first_use_to_another(void **state)
{
    (void)state;
    const uint64_t rax = general_bit(0), rdi = general_bit(5);
    struct timing load = x86_64_timing.describe(CODE("\x48\x8b\x07")); // mov (%rdi), %rax
    assert_true(load.reads == rdi && load.writes == rax && load.loads == rax);
    struct timing sum = x86_64_timing.describe(CODE("\x48\x03\x07")); // add (%rdi), %rax
    assert_true(sum.reads == (rdi | rax) && sum.writes == rax && !sum.loads);
    assert_false(x86_64_timing.describe(CODE("\x48\x89\xf8")).loads); // mov %rdi, %rax
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_ldpsw_extends_the_sign_of_a_pair),
                                       cmocka_unit_test(only_a_plain_load_leaves_its_first_use_to_another)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
