/* Images as input. Pillow wrote the files in photos/, and resized noise.png into the two .npy files. */
#include "cli/files.h"
#include "frame/common.h"
#include "job/data/array.h"

#include <math.h>

#define PHOTOS "$SOURCE/tests/cli/photos/"
#define RAW " --white 255 --mean 0 --std 1"

static WeftTensor *prepared(const char *declared, const char *photo, const char *flags) {
    AUTO_FREE char *model = format_text("input x %s; y = Cast(x) to=1; output y", declared);
    AUTO_FREE char *line = format_text("weft run m.onnx --input " PHOTOS "%s %s -o out", photo, flags);
    write_model("m.onnx", model);
    succeeds(line);
    WeftTensor *tensor;
    MUST(weft_tensor_load("out/output_0.pb", NULL, &tensor, &test_error));
    return tensor;
}

/* The picture is 2 by 3 blocks of 8 pixels. */
static const float colours[6][3] = {{255, 0, 0},     {0, 255, 0}, {0, 0, 255},
                                    {255, 255, 255}, {0, 0, 0},   {200, 100, 50}};
static const float greys[6] = {76, 150, 29, 255, 0, 124};

static const char *const savings[] = {
    "plain.png",   "turned2.png",  "turned3.png", "turned4.png",  "turned5.png",
    "turned6.png", "turned7.png",  "turned8.png", "turned6.jpg",  "cmyk.jpg",
    "palette.png", "alpha.png",    "grey.png",    "grey16.png",   "progressive.jpg",
    "grey.jpg",    "turned6.webp", "plain.bmp",   "turned6.tiff", "linear.png",
};

TEST_EACH(every_way_of_saving_gives_the_same_picture, savings) {
    WeftTensor *got = prepared("f32[1,3,16,24]", savings[row], RAW);
    float furthest = 0;
    for (int i = 0; i < 3 * 16 * 24; i++) {
        int block = i / 24 % 16 / 8 * 3 + i % 24 / 8;
        float wanted = strstr(savings[row], "grey") ? greys[block] : colours[block][i / (16 * 24)];
        furthest = fmaxf(furthest, fabsf(((float *)got->data)[i] - wanted));
    }
    ck_assert_msg(furthest <= 1.01, "%s is off by %g", savings[row], furthest);
    weft_tensor_free(got);
}

static const struct {
    const char *flags, *wanted;
} resizings[] = {{"--resize 6 --crop 4" RAW, "shrunk.npy"}, {"--resize 20 --crop 16" RAW, "grown.npy"}};

TEST_EACH(resizing_is_pillows, resizings) {
    WeftTensor *got = prepared("f32[n,h,w,3]", "noise.png", resizings[row].flags);
    Array *array;
    float numbers[16 * 16 * 3];
    ck_assert_int_eq(shell("cp " PHOTOS "%s wanted.npy", resizings[row].wanted).status, 0);
    MUST(array_open("wanted.npy", NULL, &array, &test_error));
    MUST(array_read(array, 0, 1, WEFT_FLOAT32, numbers, &test_error));
    assert_close("pixels", got, &(WeftTensor){WEFT_FLOAT32, array->shape, numbers}, 0);
    array_free(array);
    weft_tensor_free(got);
}

/* The first number comes from a red pixel. */
static const struct {
    const char *declared, *flags;
    double first;
} scalings[] = {
    {"f32[1,3,16,24]", "--mean 0.485,0.456,0.406 --std 0.229,0.224,0.225", (1 - 0.485) / 0.229},
    {"f16[1,3,16,24]", "--mean 0.5,0,0 --std 0.25", 2},
    {"f32[1,1,16,24]", "--mean 0 --std 1", 76 / 255.0},
    {"u8[1,16,24,3]", "", 255},
    {"f32[4,1,16,24]", "--white 10", 760 / 255.0},
};

TEST_EACH(pixels_are_scaled_as_stated, scalings) {
    WeftTensor *got = prepared(scalings[row].declared, "plain.png", scalings[row].flags);
    ck_assert_double_eq_tol(*(float *)got->data, scalings[row].first, 1e-5);
    weft_tensor_free(got);
}

/* ---- Folders ---- */

/* An export at batch 1, with ten classes and a Softmax; and a folder of two classes,
 * with what users leave. */
static void make_task(void) {
    write_model("m.onnx",
                "opset 17; input x f32[1,3,4,4]; weight w f32[10,48]; weight b f32[10]; f = Flatten(x);"
                "z = Gemm(f, w, b) transB=1; y = Softmax(z); output y");
    succeeds("cp m.onnx bare.onnx && weft edit m.onnx --mean 0.5 --std 0.25 -o m.onnx");
    succeeds("mkdir -p set/grey/deeper 'set/in colour' && cp " PHOTOS "grey*.png set/grey && cp " PHOTOS
             "grey.jpg set/grey/deeper/A.JPG && cp " PHOTOS "turned*.png 'set/in colour' &&"
             "touch set/grey/._A.jpg set/grey/notes.txt && weft edit m.onnx --classes 2 -o two.onnx");
}

#define TRAIN "weft train two.onnx --input set --loss cross-entropy --batch 4 --lr 0.05 "

TEST(a_folder_trains_a_model_that_names_its_classes) {
    make_task();
    exits_with(0, TRAIN "--epochs 30 --flip --mean 0.5 --std 0.5 --eval-input set --save tuned.onnx",
               "10 images in 2 classes");
    ASSERT_CONTAINS(succeeds("weft info tuned.onnx"), "[\"grey\",\"in colour\"]");
    ASSERT_CONTAINS(succeeds("weft info tuned.onnx"), "\"std\":[0.5,0.5,0.5]");
    ASSERT_CONTAINS(succeeds("weft eval tuned.onnx --input set --min-accuracy 1"),
                    "7   100.00%   100.00%  1.0000  1.0000  in colour");
    ASSERT_CONTAINS(succeeds("weft run tuned.onnx --input " PHOTOS "progressive.jpg --top 1"),
                    "%  in colour\n");

    const char *path, *best;
    ck_assert(json_unpack(prints_json("weft run tuned.onnx --input x=set --json"), "{s[{sss[{ss}]}]}",
                          "images", "path", &path, "top", "class", &best) == 0);
    ck_assert_str_eq(path, "set/grey/deeper/A.JPG");
    ck_assert_str_eq(best, "grey");

    /* A class is known by its name, wherever it stands in another folder. */
    succeeds("rm -r set/grey && weft eval tuned.onnx --input set --min-accuracy 1");
    ASSERT_CONTAINS(succeeds("weft compare tuned.onnx tuned.onnx --input set"),
                    "the same top class in 7 of 7");
}

TEST(run_takes_many_images_whatever_the_batch) {
    make_task();
    json_t *result =
        prints_json("weft run m.onnx --input set/grey --input " PHOTOS "plain.png --top 1 --json");
    ck_assert_int_eq(json_array_size(json_object_get(result, "images")), 4);
    ASSERT_CONTAINS(succeeds("weft run m.onnx --input set --top 0"), "y  float32[10,10]");
}

TEST(flips_follow_the_seed) {
    make_task();
    succeeds(TRAIN "--flip --save a.onnx && " TRAIN "--flip --threads 1 --save b.onnx && " TRAIN
                   "--save c.onnx &&"
                   "cmp a.onnx b.onnx && ! cmp a.onnx c.onnx");
}

static const struct {
    const char *line, *words;
} refusals[] = {
    {"weft train m.onnx --input set --loss cross-entropy", "the model has 10: `weft edit --classes 2`"},
    {"head -c 500 " PHOTOS "progressive.jpg >set/grey/cut.jpg; " TRAIN,
     "cannot read the image set/grey/cut.jpg"},
    {"head -c 80 " PHOTOS "noise.png >set/grey/cut.png; " TRAIN, "cannot read the image set/grey/cut.png"},
    {"echo '<html>' >page.jpg; weft run m.onnx --input page.jpg", "page.jpg: it is no JPEG, PNG"},
    {": >set/grey/empty.jpg; echo '<html>' >set/grey/page.png; " TRAIN "--dry-run",
     "page.png: it is no JPEG, PNG"},
    {"weft run m.onnx --input absent.png", "absent.png"},
    {"rm -r set/grey/*; " TRAIN, "set/grey has no JPEG, PNG"},
    {"ln -s .. set/grey/loop; " TRAIN, "nested more than"},
    {"weft eval two.onnx --input 'set/in colour'", "needs a subfolder"},
    {"weft edit two.onnx --labels set -o t.onnx; mv set/grey set/gray; weft eval t.onnx --input set",
     "set/gray is not one"},
    {"weft train two.onnx --input set --loss mse", "they need --loss cross-entropy"},
    {"weft run bare.onnx --input set", "from 0 to 1      --mean 0 --std 1"},
    {"weft eval bare.onnx --input set --mean 0.5", "does not say how its images are prepared"},
    {"weft compare m.onnx bare.onnx --input set", "bare.onnx: the model does not say"},
    {"echo '{\"size\":4,\"do_pad\":true}' >preprocessor_config.json; weft run bare.onnx --input set",
     "\"do_pad\""},
    {"mv set/grey \"set/$(printf '\\352\\356')\"; " TRAIN, "is not UTF-8"},
    {"head -c 60 " PHOTOS "plain.png >set/grey/0a3f; weft eval two.onnx --input set",
     "the image set/grey/0a3f"},
    {"touch set/grey/phone.heic; weft eval two.onnx --input set", "phone.heic is in a format"},
    {TRAIN "--crop 5", "a crop of 5x5 does not fit input 'x'"},
    {TRAIN "--crop 1.5", "--crop takes"},
    {TRAIN "--resize 3", "smaller than the crop"},
    {TRAIN "--mean 1,2", "three as R,G,B"},
    {TRAIN "--std 0", "above 0"},
    {TRAIN "--flip --no-shuffle", "--no-shuffle"},
    {TRAIN "--target labels.npy", "its own labels"},
    {"weft run m.onnx --mean 0", "no --input is an image"},
    {"weft run m.onnx --input set --top 2 -o out", "--top is for images"},
    {"weft edit m.onnx --metadata 'weft.images={\"version\":3}' -o n.onnx; weft run n.onnx --input set",
     "later weft"},
};

TEST_EACH(what_cannot_be_used_is_named, refusals) {
    make_task();
    exits_with(2, refusals[row].line, refusals[row].words);
}

TEST(class_names_are_the_same_composed_or_not) {
    make_task();
    succeeds("mv set/grey 'set/gris\xc3\xa9' && " TRAIN
             "--save t.onnx && mv 'set/gris\xc3\xa9' 'set/grise\xcc\x81'");
    ASSERT_CONTAINS(succeeds("weft eval t.onnx --input set"), "gris\xc3\xa9\n");
}

/* Files as Hugging Face's classes write them. */
static const struct {
    const char *config, *steps;
} processors[] = {
    {"\"size\":8,\"image_mean\":[0.5,0.5,0.5],\"image_std\":[0.5,0.5,0.5]",
     "--stretch 8,8 --crop 8,8 --white 1 --mean 0.5,0.5,0.5 --std 0.5,0.5,0.5"},
    {"\"size\":{\"shortest_edge\":9},\"do_center_crop\":true,\"crop_size\":{\"height\":8,\"width\":6},"
     "\"resample\":3,\"do_normalize\":false,\"do_rescale\":false",
     "--resize 9 --filter bicubic --crop 8,6 --white 255 --mean 0,0,0 --std 1,1,1"},
    {"\"feature_extractor_type\":\"ConvNextFeatureExtractor\",\"size\":7,\"crop_pct\":0.875,\"do_normalize\":false",
     "--resize 8 --crop 7,7 --white 1 "},
};

TEST_EACH(a_file_beside_the_model_says_how_images_are_prepared, processors) {
    succeeds("mkdir onnx");
    write_model("onnx/m.onnx", "input x f32[n,3,h,w]; y = Identity(x); output y");
    AUTO_FREE char *line = format_text("echo '{%s}' >preprocessor_config.json", processors[row].config);
    succeeds(line);
    exits_with(0, "weft run onnx/m.onnx --input " PHOTOS "noise.png -o beside", processors[row].steps);
    succeeds("weft edit onnx/m.onnx -o far.onnx && rm *.json && weft run far.onnx --input " PHOTOS
             "noise.png -o stored && diff -r beside stored");
}

TEST(the_first_release_s_metadata_is_followed) {
    write_model("m.onnx", "input x f32[1,3,16,24]; y = Identity(x); output y");
    succeeds(
        "weft edit m.onnx -o m.onnx --metadata 'weft.images={\"resize\":0,\"crop\":[16,24],\"white\":1.0,"
        "\"mean\":[0.5,0.0,0.0],\"std\":[0.125,1.0,1.0],\"version\":1}'");
    ASSERT_CONTAINS(succeeds("weft run m.onnx --input " PHOTOS "plain.png"), "    4 4 4");
}

/* The mean of plain.png's red is 710 / 1530, and of its green 610 / 1530. */
static const struct {
    const char *ending, *printed;
} endings[] = {
    {"weight w f32[3,1] = 1 0 0; z = MatMul(f, w); y = Sigmoid(z)", " 61.40%  class 1\n   38.60%  class 0"},
    {"weight w f32[3,2] = 1 0 0 1 0 0; z = MatMul(f, w); y = Sigmoid(z)",
     " 61.40%  class 0\n   59.84%  class 1"},
    {"weight w f32[3,1] = 1 0 0; y = MatMul(f, w)", " 0.46405"},
};

TEST_EACH(probabilities_are_the_model_s_own, endings) {
    AUTO_FREE char *model =
        format_text("input x f32[1,3,16,24]; g = GlobalAveragePool(x); f = Flatten(g); %s; output y",
                    endings[row].ending);
    write_model("m.onnx", model);
    ASSERT_CONTAINS(succeeds("weft run m.onnx --input " PHOTOS "plain.png --mean 0 --std 1"),
                    endings[row].printed);
}

TEST(training_on_bytes_stores_that_images_are_taken_as_they_are) {
    write_model("m.onnx", "input x f32[n,1,2,3]; weight w f32[6,2] = 1 0 0 0 0 0 0 0 0 0 0 0; f = Flatten(x);"
                          "y = MatMul(f, w); output y");
    write_npy("x.npy", "u8[2,2,3]");
    write_npy("y.npy", "i64[2]");
    succeeds("weft train m.onnx -i x.npy --target y.npy --loss cross-entropy --save s.onnx");
    ASSERT_CONTAINS(succeeds("weft info s.onnx"),
                    "\"crop\":[2,3],\"white\":255.0,\"mean\":[0.0,0.0,0.0],\"std\":[1.0,1.0,1.0]");
}

TEST(a_memory_limit_counts_the_decoder) {
    make_task();
    exits_with(1, TRAIN "--memory-limit 30M", "limit");
    exits_with(1, "weft run two.onnx -i set --memory-limit 30M", "limit");
}

TEST(a_folder_s_classes_are_written_as_rows) {
    make_task();
    succeeds(TRAIN "--epochs 30 --save tuned.onnx && weft run tuned.onnx -i set -o out.csv");
    ASSERT_CONTAINS(succeeds("cat out.csv"),
                    "path,class,probability,p_grey,p_in colour\nset/grey/deeper/A.JPG,grey,");
}

TEST(only_images_load_the_image_library) {
    make_task();
    succeeds("LD_DEBUG=files weft run m.onnx --input set 2>&1 | grep -q libvips");
    succeeds("! LD_DEBUG=files weft bench m.onnx --seconds 0 2>&1 | grep -E 'libvips|libpng|jpeg'");
}
