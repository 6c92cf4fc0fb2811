// The graph of one of this program's own functions, as less and less is known about the program.
#include "dataflow/analysis.h"
#include "dataflow/function.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { CASE_COUNT = 6 };
enum knowing { WITH_DEBUG_INFO, WITH_SYMBOLS, WITH_UNWIND_TABLE };

volatile int a, b, c, d, e, f;

__attribute__((noinline)) void dispatch(unsigned kind)
{
    switch (kind) {
    case 0: a++; break;
    case 1: b--; break;
    case 2: c *= 3; break;
    case 3: d ^= 5; break;
    case 4: e = a; break;
    case 5: f = b + c; break;
    }
}

static void check_graph(enum knowing knowing)
{
    const char *reason;
    struct image *image = image_open("/proc/self/exe", &reason);
    assert_non_null(image);
    struct binary *binary = binary_create(image, NULL);
    struct symbol symbol = *symbol_table_named(binary_symbols(binary), "dispatch");
    if (knowing > WITH_DEBUG_INFO)
        binary->debug_image = NULL;
    if (knowing > WITH_SYMBOLS)
        binary->symbols.symbols.count = 0;

    struct analysis *analysis = analysis_create(binary);
    struct function function;
    struct task task = {0};
    assert_true(analysis_function_at(analysis, symbol.address + symbol.size - 1, &function, &task));
    assert_int_equal(function.steps.items[function.entry_step].address, symbol.address);
    const struct step *last = vector_last(&function.steps);
    assert_true(last->address + last->size >= symbol.address + symbol.size);
    vector_each (table, &function.tables)
        assert_int_equal(table->count, CASE_COUNT);
    // Whether the compiler chose a table or comparisons, the entry reaches every case.
    vector_each (step, &function.steps)
        if (step->access)
            assert_int_equal(function.blocks.items[step->block].root, function.entry_block);
    function_free(&function);

    assert_false(analysis_function_at(analysis, 1, &function, &task));
    function_free(&function);
    analysis_free(analysis);
    binary_free(binary);
}

static void a_function_is_found_with_or_without_debug_info(void **state)
{
    (void)state;
    check_graph(WITH_DEBUG_INFO);
    check_graph(WITH_SYMBOLS);
    check_graph(WITH_UNWIND_TABLE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_function_is_found_with_or_without_debug_info)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
