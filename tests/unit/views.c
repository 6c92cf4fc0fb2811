// The set of claims about one value.
#include "dataflow/views.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void one_claim_is_kept_once_at_its_best_rank(void **state)
{
    (void)state;
    struct type type = {.kind = TYPE_STRUCT, .size = 16};
    struct views views = {0};
    views_add(&views, (struct view){&type, .rank = RANK_LATER});
    views_add(&views, (struct view){&type, .rank = RANK_ACTIVE});
    views_add(&views, (struct view){&type, .rank = RANK_DERIVED});
    assert_int_equal(views.count, 1);
    assert_int_equal(views.items[0].rank, RANK_ACTIVE);
}

static void claims_about_different_spaces_stay_apart(void **state)
{
    (void)state;
    struct views views = {0};
    views_add(&views, (struct view){.space = SPACE_STACK});
    views_add(&views, (struct view){.space = SPACE_STATIC});
    assert_int_equal(views.count, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(one_claim_is_kept_once_at_its_best_rank),
                                       cmocka_unit_test(claims_about_different_spaces_stay_apart)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
