#include "policy/aws/source.h"

#include "policy/value/tests/testing.h"

static void only_a_real_regions_name_leads_to_sts(void **state)
{
    (void)state;
    SCOPED(arena_release) struct arena arena = {0};
    assert_string_equal(aws_sts_url(SLICE("eu-west-1"), &arena).data, "https://sts.eu-west-1.amazonaws.com/");
    assert_string_equal(aws_sts_url(SLICE("us-gov-east-1"), &arena).data,
                        "https://sts.us-gov-east-1.amazonaws.com/");
    assert_string_equal(aws_sts_url(SLICE("cn-north-1"), &arena).data,
                        "https://sts.cn-north-1.amazonaws.com.cn/");
    const char *const others[] = {"s3", "s3-us-west-2", "compute-1", "us-iso-east-1", "auto"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_int_equal(aws_sts_url(slice_of(others[i]), &arena).length, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_a_real_regions_name_leads_to_sts)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
