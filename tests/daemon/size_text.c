/* Sizes and numbers as people write them. */
#include "daemon/runtime/size_text.h"

#include <errno.h>
#include <string.h>

#include "tests/unit/unit.h"

#define GIB (UINT64_C(1) << 30)

static uint64_t size_of(const char *text)
{
    struct size_limit amount;
    struct error error;
    assert_int_equal(size_limit_parse(text, &amount, &error), 0);
    return size_limit_resolve(amount, 10 * GIB + 12345);
}

static void test_sizes(void **state)
{
    (void)state;
    assert_int_equal(size_of("0"), 0);
    assert_int_equal(size_of("010"), 10);
    assert_int_equal(size_of("4097 B"), 4097);
    assert_int_equal(size_of("16k"), 16384);
    assert_int_equal(size_of("512M"), GIB / 2);
    assert_int_equal(size_of("2 GiB"), 2 * GIB);
    assert_int_equal(size_of("1.5gb"), 3 * GIB / 2);
    assert_int_equal(size_of("3\tT"), 3072 * GIB);
    assert_int_equal(size_of("Unlimited"), SIZE_UNLIMITED);
}

static void test_percentages_are_whole_mebibytes(void **state)
{
    (void)state;
    assert_int_equal(size_of("0%"), 0);
    assert_int_equal(size_of("2.5 %"), GIB / 4);
    assert_int_equal(size_of("100%"), 10 * GIB);
}

static void test_what_is_not_a_size_is_quoted(void **state)
{
    (void)state;
    static const char *const texts[] = {"",       "M",        "-1",   "+1",
                                        "1.5",    ".5G",      "1.G",  "1,5G",
                                        "1 000",  "1e3",      "0x10", "inf",
                                        "nan",    "1MM",      "1 P",  "1%%",
                                        "100.1%", "9999999T", "1G 2", "18446744073709551616"};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        struct size_limit amount;
        struct error error;
        assert_int_equal(size_limit_parse(texts[i], &amount, &error), -EINVAL);
        assert_memory_equal(error.message + 1, texts[i], strlen(texts[i]));
    }
}

static void test_numbers(void **state)
{
    (void)state;
    static const char *const texts[] = {"",    " 5", "5 ", "-5",  "+5",
                                        "5.0", "5K", "1",  "101", "18446744073709551621"};
    struct error error;
    uint64_t number;
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        assert_int_equal(whole_number_parse(texts[i], 10, 2, 100, &number, &error), -EINVAL);
    assert_int_equal(whole_number_parse("0100", 10, 100, 100, &number, &error), 0);
    assert_int_equal(whole_number_parse("660", 8, 0, 0777, &number, &error), 0);
    assert_int_equal(number, 0660);
    assert_int_equal(whole_number_parse("668", 8, 0, 0777, &number, &error), -EINVAL);
}

static void test_descriptions_keep_the_exact_number(void **state)
{
    (void)state;
    assert_string_equal(size_describe(1048575).text, "1048575 bytes");
    assert_string_equal(size_describe(1572864).text, "1572864 bytes (1.5 MiB)");
    assert_string_equal(size_describe(UINT64_MAX).text,
                        "18446744073709551615 bytes (1.678e+07 TiB)");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_sizes),
        cmocka_unit_test(test_percentages_are_whole_mebibytes),
        cmocka_unit_test(test_what_is_not_a_size_is_quoted),
        cmocka_unit_test(test_numbers),
        cmocka_unit_test(test_descriptions_keep_the_exact_number),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
