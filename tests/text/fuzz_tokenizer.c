/* libFuzzer's entry for tokenizer.json. A file that opens must also encode and decode without harm. */
#include <stdlib.h>
#include <utf8proc.h>
#include <weft/tokenizer.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void round_trip(WeftCoder *coder, const WeftEncodeInput *input) {
    WeftTokens tokens;
    const char *text;
    size_t size;
    if (weft_coder_encode(coder, input, &tokens, NULL) == WEFT_OK &&
        weft_coder_decode(coder, tokens.ids, tokens.count, false, &text, &size, NULL) == WEFT_OK &&
        utf8proc_decompose((const uint8_t *)text, (utf8proc_ssize_t)size, NULL, 0, 0) < 0)
        abort(); /* not UTF-8 */
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    static const char text[] =
        " The weaver's 12  LOOM<s>\r\n\0ﬁne cafe\u0301 İ 日本語 👩‍👧 <mask> aaaa\u00a0";
    WeftTokenizer *tokenizer;
    WeftCoder *coder;
    if (weft_tokenizer_parse((const char *)bytes, size, &tokenizer, NULL) != WEFT_OK)
        return 0;
    if (weft_coder_new(tokenizer, &coder, NULL) == WEFT_OK) {
        round_trip(coder, &(WeftEncodeInput){.text = text, .size = sizeof text - 1});
        round_trip(coder, &(WeftEncodeInput){.text = (const char *)bytes,
                                             .size = size < 300 ? size : 300,
                                             .pair = "the",
                                             .pair_size = 3,
                                             .max_length = 20});
    }
    weft_coder_free(coder);
    weft_tokenizer_free(tokenizer);
    return 0;
}
