// The expected values are scipy 1.18's norm.isf(chance / 2) and t.isf(chance / 2, freedom).
#include "base/distributions.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

static void assert_close(double value, double expected)
{
    if (!(fabs(value / expected - 1) < 1e-8))
        fail_msg("%.10g is not %.10g", value, expected);
}

static void normal_limits(void **state)
{
    (void)state;
    assert_close(normal_limit(0.05), 1.959963985);
    assert_close(normal_limit(1e-9), 6.109410205);
}

static void student_limits(void **state)
{
    (void)state;
    static const struct {
        double chance, freedom, limit;
    } known[] = {{0.05, 1, 12.70620474},     {0.05, 4, 2.776445105},     {0.01, 8, 3.355387331},
                 {0.001, 30, 3.645958635},   {0.0125, 1.5, 15.34810726}, {0.0125, 7.3, 3.291852528},
                 {1e-07, 1, 6366197.724},    {1e-07, 4.2, 74.90500582},  {1e-12, 2, 1000000},
                 {1e-05, 1998, 4.428535679}, {0.5, 3, 0.7648923284}};
    for (size_t i = 0; i < sizeof known / sizeof known[0]; i++)
        assert_close(student_limit(known[i].chance, known[i].freedom), known[i].limit);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(normal_limits), cmocka_unit_test(student_limits)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
