/* Repairing and escaping clients' text, against the C library's UTF-8 decoder. */
#include "base/utf8.h"

#include <iconv.h>
#include <string.h>

#include "tests/unit/unit.h"

#define MAX_BYTES 128

enum verdict {
    ILL_FORMED,
    HAS_CONTROLS,
    PLAIN
};

static enum verdict reference_judge(iconv_t decoder, char *bytes, size_t length)
{
    uint32_t characters[MAX_BYTES];
    char *end = (char *)characters;
    size_t room = sizeof characters;
    if (iconv(decoder, &bytes, &length, &end, &room) == (size_t)-1)
        return ILL_FORMED;
    for (const uint32_t *at = characters; (const char *)at < end; at++)
        if (*at < 0x20 || (*at >= 0x7f && *at <= 0x9f))
            return HAS_CONTROLS;
    return PLAIN;
}

static void test_any_bytes_become_utf_8_that_fits(void **state)
{
    (void)state;
    static const uint8_t edges[] = {0,    0x1f, 0x20, 0x7e, 0x7f, 0x80, 0x80, 0x8f,
                                    0x90, 0x9f, 0xa0, 0xbf, 0xc1, 0xc2, 0xdf, 0xe0,
                                    0xed, 0xef, 0xf0, 0xf4, 0xf5, 0xff};
    iconv_t decoder = iconv_open("UTF-32LE", "UTF-8");
    struct random random = {1};
    unsigned seen[PLAIN + 1] = {0};
    for (unsigned trial = 0; trial < 500000; trial++) {
        char bytes[5], text[MAX_BYTES];
        size_t length = random_between(&random, 0, 5), size = random_between(&random, 1, 14);
        for (size_t i = 0; i < length; i++)
            bytes[i] = (char)edges[random_between(&random, 0, sizeof edges - 1)];
        enum verdict verdict = reference_judge(decoder, bytes, length);
        seen[verdict]++;
        assert_int_equal(utf8_is_plain(bytes, length), verdict == PLAIN);

        utf8_repair(text, size, bytes, length);
        assert_true(strlen(text) < size);
        assert_int_not_equal(reference_judge(decoder, text, strlen(text)), ILL_FORMED);
        if (length < size) {
            assert_int_equal(strlen(text), length);
            assert_int_equal(memcmp(text, bytes, length) == 0,
                             verdict != ILL_FORMED && !memchr(bytes, 0, length));
        }
        utf8_escape(text, size, bytes, length);
        assert_true(strlen(text) < size);
        assert_int_equal(reference_judge(decoder, text, strlen(text)), PLAIN);
    }
    iconv_close(decoder);
    assert_true(seen[ILL_FORMED] > 1000 && seen[HAS_CONTROLS] > 1000 && seen[PLAIN] > 1000);
}

static void test_what_would_move_text_is_spelled_out(void **state)
{
    (void)state;
    static const char bytes[] = "\xc3\xa9\n\x1b[\xc2\x9b\xe2\x80\xa8\xe2\x81\xa9\xff";
    char text[MAX_BYTES];
    utf8_escape(text, sizeof text, bytes, strlen(bytes));
    assert_string_equal(text, "\xc3\xa9\\u000a\\u001b[\\u009b\\u2028\\u2069?");

    static const char marks[] = "\xe2\x80\x8e\xe2\x80\x8f\xd8\x9c\\";
    utf8_escape(text, sizeof text, marks, strlen(marks));
    assert_string_equal(text, "\\u200e\\u200f\\u061c\\");
}

static void test_printed_escapes_tell_strings_apart(void **state)
{
    (void)state;
    char text[MAX_BYTES] = "";
    FILE *file = fmemopen(text, sizeof text, "w");
    assert_non_null(file);
    utf8_print_escaped(file, "\xc3\xa9\n\\n\x1b\x7f\xc2\x9b\xe2\x80\x8f\xff\xe2\x80");
    fclose(file);
    assert_string_equal(text, "\xc3\xa9\\n\\\\n\\x1b\\x7f\\u009b\\u200f\\xff\\xe2\\x80");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_any_bytes_become_utf_8_that_fits),
        cmocka_unit_test(test_what_would_move_text_is_spelled_out),
        cmocka_unit_test(test_printed_escapes_tell_strings_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
