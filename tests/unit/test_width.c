/* The number of terminal columns that text takes, and where a line is cut. */
#include "unit.h"

#include "base/text.h"
#include "cli/table.h"

#define CHECK_MARK "\u2705"
#define THAI_WATER                                                                                 \
    "\u0e19\u0e49\u0e33"          /* a consonant, a tone mark above it, and a vowel after it */
#define THAI_SNAKE "\u0e07\u0e39" /* a consonant, and a vowel mark below it */
#define NIHONGO "\u65e5\u672c\u8a9e"

static void wide_characters_take_two_columns(void **state)
{
    assert_int_equal(text_width(CHECK_MARK), 2);
    assert_int_equal(text_width(NIHONGO), 6);
    assert_int_equal(text_width("\ud55c\U00020000\U0001f680"), 6);
    assert_int_equal(text_width("\uff76"), 1); /* half-width katakana */
}

static void combining_marks_take_no_column(void **state)
{
    assert_int_equal(text_width(THAI_SNAKE), 1);
    assert_int_equal(text_width(THAI_WATER), 2);
    assert_int_equal(text_width("cafe\u0301"), 4);
    assert_int_equal(text_width("caf\u00e9"), 4);
}

static void each_invalid_byte_takes_one_column(void **state)
{
    assert_int_equal(text_width("\xff\x80"), 2);
    assert_int_equal(text_width("\xe6\x97"), 2);     /* a truncated character */
    assert_int_equal(text_width("\xed\xa0\x80"), 3); /* a surrogate */
    assert_int_equal(text_width("\xe6" CHECK_MARK), 3);
}

static void assert_cut(const char *text, size_t width, const char *expected)
{
    char line[64];
    copy_text(line, sizeof line, text);
    text_cut(line, width);
    assert_string_equal(line, expected);
}

static void a_cut_splits_no_character_and_keeps_its_marks(void **state)
{
    assert_cut(NIHONGO, 6, NIHONGO);
    assert_cut(NIHONGO NIHONGO, 6, "\u65e5...");
    assert_cut(CHECK_MARK CHECK_MARK CHECK_MARK, 5, CHECK_MARK "...");
    assert_cut(THAI_SNAKE "abcd", 4, THAI_SNAKE "...");
    assert_cut(NIHONGO, 2, "..");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(wide_characters_take_two_columns),
        cmocka_unit_test(combining_marks_take_no_column),
        cmocka_unit_test(each_invalid_byte_takes_one_column),
        cmocka_unit_test(a_cut_splits_no_character_and_keeps_its_marks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
