#include "base/utf8.h"
#include "support/test.h"

/* From the table of well-formed sequences in chapter 3 of the Unicode standard. */
static const struct {
    const char *bytes;
    size_t length;
    int32_t code;
} characters[] = {
    {"\x7f", 1, 0x7f},
    {"\xc2\x80", 2, 0x80},
    {"\xe0\xa0\x80", 3, 0x800},
    {"\xed\x9f\xbf", 3, 0xd7ff},
    {"\xf0\x90\x80\x80", 4, 0x10000},
    {"\xf4\x8f\xbf\xbf", 4, 0x10ffff},
    {"\x80"},
    {"\xc1\xbf"},
    {"\xe0\x9f\xbf"},
    {"\xed\xa0\x80"},
    {"\xf0\x8f\xbf\xbf"},
    {"\xf4\x90\x80\x80"},
    {"\xe2\x82"},
    {"\xff"},
};

TEST_EACH(only_well_formed_characters_decode, characters) {
    const char *text = characters[row].bytes;
    size_t length = characters[row].length;
    ck_assert_uint_eq(utf8_decode(text, NULL), length);
    ck_assert_int_eq(utf8_take(&text), length ? characters[row].code : REPLACEMENT_CHARACTER);
    ck_assert_ptr_eq(text, characters[row].bytes + MAX(length, 1));
}
