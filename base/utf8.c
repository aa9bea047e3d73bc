#include "base/utf8.h"

size_t utf8_decode(const char *text, int32_t *code) {
    static const int32_t least[] = {0, 0, 0x80, 0x800, 0x10000}; /* that needs so many bytes */
    uint8_t first = (uint8_t)*text;
    size_t length = first < 0x80   ? 1
                    : first < 0xc0 ? 0
                    : first < 0xe0 ? 2
                    : first < 0xf0 ? 3
                    : first < 0xf8 ? 4
                                   : 0;
    int32_t found = length == 1 ? first : first & 0x7f >> length;
    for (size_t i = 1; i < length; i++) {
        if (!utf8_continues(text[i]))
            return 0;
        found = found << 6 | (text[i] & 0x3f);
    }
    if (!length || found < least[length] || (found >= 0xd800 && found < 0xe000) || found > 0x10ffff)
        return 0;
    if (code)
        *code = found;
    return length;
}

int32_t utf8_take(const char **text) {
    int32_t code = REPLACEMENT_CHARACTER;
    size_t length = utf8_decode(*text, &code);
    *text += MAX(length, 1);
    return code;
}
