/* Arrays as NumPy and MNIST really store them. */
#include "cli/files.h"

#include <string.h>

#define BYTES(text) text, sizeof text - 1

static const struct {
    const char *input, *descr, *fortran, *shape, *data;
    size_t size;
    const char *result; /* a tensor, or "error: words" */
} arrays[] = {
    {"f32[n]", ">f4", "False", "(2,)", BYTES("\x3f\x80\0\0\xc0\0\0\0"), "f32[2] = 1 -2"},
    {"f32[n]", "<f8", "False", "(1L,)", BYTES("\0\0\0\0\0\0\xf8\x3f"), "f32[1] = 1.5"},
    {"f32[n]", "<f2", "False", "(1,)", BYTES("\0\x3e"), "f32[1] = 1.5"},
    {"f32[n]", "|u1", "False", "(2,)", BYTES("\0\xff"), "f32[2] = 0 255"},
    {"i64[n]", ">i4", "False", "(1,)", BYTES("\xff\xff\xff\xfe"), "i64[1] = -2"},
    {"i64[n]", "|b1", "False", "(2,)", BYTES("\0\2"), "i64[2] = 0 1"},
    {"i64[n]", "<f4", "False", "(1,)", BYTES("\0\0\x40\x40"), "i64[1] = 3"},
    {"i64[]", "|i1", "False", "()", BYTES("\xff"), "i64[] = -1"},
    {"f32[n,3]", "<f8", "True", "(0, 3)", BYTES(""), "f32[0,3]"},
    {"u8[2,3]", "|u1", "True", "(2, 3)", BYTES("\1\4\2\5\3\6"), "u8[2,3] = 1 2 3 4 5 6"},
    {"u8[2,2,3]", "|u1", "True", "(2, 2, 3)", BYTES("\0\6\3\11\1\7\4\12\2\10\5\13"),
     "u8[2,2,3] = 0 1 2 3 4 5 6 7 8 9 10 11"},
    {"string[n]", "<U2", "False", "(2,)", BYTES("\xe9\0\0\0\0\0\0\0o\0\0\0k\0\0\0"),
     "string[2] = \"é\" \"ok\""},
    {"string[n]", "|S2", "False", "(2,)", BYTES("noa\0"), "string[2] = \"no\" \"a\""},

    {"i64[n]", "<f4", "False", "(1,)", BYTES("\0\0\xc0\x3f"), "error: element 0 is 1.5, which does not fit"},
    {"i8[n]", "<i2", "False", "(2,)", BYTES("\1\0\0\1"), "error: element 1 is 256"},
    {"f32[n]", "|S1", "False", "(1,)", BYTES("a"), "error: string, which cannot become the float32"},
    {"string[n]", "<U1", "False", "(1,)", BYTES("\xff\xff\xff\xff"), "error: not valid Unicode"},
    {"bf16[n]", "<u2", "False", "(1,)", BYTES("\x80\x3f"), "error: the bits of bfloat16"},
    {"f32[n]", "|O", "False", "(1,)", BYTES("pickle"), "error: pickled"},
    {"f32[n]", "<M8[s]", "False", "(1,)", BYTES("12345678"), "error: type 'M8[s]'"},
    {"f32[n]", "<f4", "False", "(2,)", BYTES("1234"),
     "error: truncated: float32[2] needs 8 bytes, but it has 4"},
    {"f32[n]", "<f4", "False", "(1,)", BYTES("12345678"), "error: more than one array"},
    {"f32[n]", "<f4", "False", "(4294967296, 4294967296)", BYTES(""), "error: overflows"},
    {"f32[n]", "<f4", "False", "(-1,)", BYTES(""), "error: header is damaged"},
    {"f32[n]", "<f4", "Maybe", "(0,)", BYTES(""), "error: header is damaged"},
    {"f32[n]", "<f4", "False", "(1,1,1,1,1,1,1,1,1,1,1,1,1)", BYTES("1234"), "error: limit of 12"},
};

TEST_EACH(npy_is_read, arrays) {
    char model[80];
    snprintf(model, sizeof model, "input x %s; y = Identity(x); output y", arrays[row].input);
    write_model("m.onnx", model);
    write_raw_npy("x.npy", arrays[row].descr, arrays[row].fortran, arrays[row].shape, arrays[row].data,
                  arrays[row].size);
    if (strncmp(arrays[row].result, "error: ", 7) == 0) {
        exits_with(2, "weft run m.onnx -i x.npy", arrays[row].result + 7);
        return;
    }
    succeeds("weft run m.onnx -i x.npy -o out");
    assert_pb("out/output_0.pb", arrays[row].result);
}

TEST(a_mismatch_names_the_input_and_both_shapes) {
    write_model("m.onnx", "input pixels f32[n,4]; output pixels");
    write_npy("x.npy", "f32[1,2,3]");
    exits_with(2, "weft run m.onnx -i x.npy", "pixels");
    exits_with(2, "weft run m.onnx -i x.npy", "[1,2,3]");
    exits_with(2, "weft run m.onnx -i x.npy", ",4]");
}

static const char images[] = "\0\0\x08\3\0\0\0\1\0\0\0\2\0\0\0\2\1\2\3\4";

TEST(idx_images_gain_a_channel_or_are_flattened) {
    write_model("m.onnx", "input a f32[n,1,2,2]; input b f32[n,4]; output a b");
    write_bytes("images", BYTES(images));
    succeeds("gzip -k images && weft run m.onnx -i a=images -i b=images.gz -o out");
    assert_pb("out/output_0.pb", "f32[1,1,2,2] = 1 2 3 4");
    assert_pb("out/output_1.pb", "f32[1,4] = 1 2 3 4");
}

static const struct {
    const char *line, *words;
} damage[] = {
    {": >bad", "it is empty"},
    {"echo 1,2,3 >bad", "not a .npy or IDX file"},
    {"echo version https://git-lfs.github.com/spec/v1 >bad", "Git LFS pointer"},
    {"head -c 18 images >bad", "truncated"},
    {"head -c 50 x.npy >bad", "truncated"},
    {"printf '\\0\\0\\7\\1' >bad", "type 7"},
    {"gzip <x.npy | head -c 200 >bad", "truncated or damaged"},
    {"head -c 300 stored.npz >bad.npz", "truncated"},
    {"cp stored.npz bad.npz; printf oops | dd of=bad.npz bs=1 seek=300 conv=notrunc", "CRC"},
    {"cp packed.npz bad.npz; printf oops | dd of=bad.npz bs=1 seek=300 conv=notrunc", "damaged"},
    {"head -c 300 x.pb >bad.pb", "truncated"},
    {"cp m.onnx bad.pb", "not an ONNX"},
};

TEST_EACH(damage_is_named, damage) {
    write_model("m.onnx", "input x f32[n]; output x");
    write_bytes("images", BYTES(images));
    write_npy("x.npy", "f32[100]");
    write_pb("x.pb", "f32[100]");
    write_zip("stored.npz", false, (const char *[]){"x.npy", NULL});
    write_zip("packed.npz", true, (const char *[]){"x.npy", NULL});
    succeeds(damage[row].line);
    exits_with(2, "weft run m.onnx -i bad*", damage[row].words);
}

/* NumPy itself saved these, from arange(6).reshape(2, 3). They also seed the fuzzer. */
static const char *const saved[] = {"fortran.npy", "stored.npz", "compressed.npz", "idx.gz"};

TEST_EACH(files_from_numpy_are_read, saved) {
    write_model("m.onnx", "input x f32[n,3]; output x");
    ck_assert_int_eq(shell("weft run m.onnx -i $SOURCE/tests/cli/numpy/%s -o out", saved[row]).status, 0);
    assert_pb("out/output_0.pb", "f32[2,3] = 0 1 2 3 4 5");
}

TEST(text_from_numpy_is_read) {
    write_model("m.onnx", "input x string[n]; output x");
    ASSERT_CONTAINS(succeeds("weft run m.onnx -i $SOURCE/tests/cli/numpy/text.npy"), "\"warp\" \"é\"");
}
