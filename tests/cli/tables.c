/* Tables as input, and rows as output. */
#include "cli/files.h"
#include "frame/common.h"

#include <math.h>
#include <weft/predict.h>

#define ECHO "input x f32[n,2]; y = Identity(x); output y"

static void write_text(const char *path, const char *text) {
    write_bytes(path, text, strlen(text));
}

/* ---- Reading ---- */

static const struct {
    const char *name, *text, *flags;
} savings[] = {
    {"t.csv", "age,income,risk\n31,1200.5,low\n-4,0.25,high\n"},
    {"t.csv", "age,income,risk\r31,1200.5,low\r-4,0.25,high"},
    {"T.CSV", "\uFEFFAge ;INCOME;Risk;\r\n31;1200,5;low;\r\n;;;\r\n\r\n\u22124;0,25;high;\r\n;;;\r\n"},
    {"t.csv", "\"Customers, March\",,\nrisk,as of today\n\nage,income,risk\n31,1200.5,low\n-4,.25,high\n"},
    {"t.csv", "sep=;\nage;income;risk\n31;1.200,5;low\n-4;0,25;high\n", "--decimal comma"},
    {"t.csv", "age, income, risk\n31, \"1,200.5\", low\n-4.0, 2.5e-1, high\n", "--decimal point"},
    {"t.csv",
     ",risk,income,note,age\n0,low,1200.5,\"two\nlines, \"\"quoted\"\"\",31\n1,high,0.25,5\" nail,-4\n"},
    {"t.tsv", "age\tincome\trisk\n31\t1200.5\tlow, or so\n-4\t0.25\thigh, or so\n"},
    {"t.tsv", "age\tincome\trisk\n31\t1200.5\t\"low\" or so\n-4\t0.25\t\"high\n", "--unquoted"},
    {"t.jsonl",
     "{\"age\":31,\"income\":1200.5,\"risk\":\"low\"}\n\n{\"risk\":null,\"income\":\"0.25\",\"age\":-4}\n"},
};

TEST_EACH(every_way_of_saving_gives_the_same_rows, savings) {
    write_model("m.onnx", ECHO);
    write_text(savings[row].name, savings[row].text);
    AUTO_FREE char *line = format_text("weft run m.onnx --column age --column income -i %s %s",
                                       savings[row].name, savings[row].flags ? savings[row].flags : "");
    ck_assert_str_eq(succeeds(line), "y_0,y_1\n31.0,1200.5\n-4.0,0.25\n");
}

TEST(a_header_is_found_without_any_name_to_look_for) {
    write_model("m.onnx", ECHO);
    write_text("t.csv", "Readings, March\n\na;b\n1,5;true\n2,5;FALSE\n");
    ck_assert_str_eq(succeeds("gzip t.csv && weft run m.onnx -i t.csv.gz"), "y_0,y_1\n1.5,1.0\n2.5,0.0\n");
}

static const struct {
    const char *text, *words;
} faults[] = {
    {"a,b\n1,2\n\n3,\n", "line 4, column 'b': the cell is empty"},
    {"a,b\n1,n/a\n", "line 2, column 'b': 'n/a' is not a number"},
    {"a,b\n1,NaN\n", "'NaN' is not a number"},
    {"a,b\n1,1e39\n", "does not fit the model's float32"},
    {"a,b\n1,\"1,234\"\n", "line 2, column 'b': the mark in '1,234' may be decimal"},
    {"a;b\n1;1.234\n", "the mark in '1.234' may be decimal"},
    {"a;b\n1,5;1.234\n", "but '1,5' on line 2, column 'a'"},
    {"a,b\n1,\"1,234.5\"\n", "--decimal point reads"},
    {"a,b\n1,2\n1,2\n1,2,5\n", "line 4 has 3 cells, but the header on line 1 has 2"},
    {"a,b\n1,2\n1\n", "line 3 has 1 cell,"},
    {"a,b\n1,2\n1,\"2\n3,4\n", "line 3: the quotation mark that opens cell 2 is never closed"},
    {"a,b\n1,2\n\"1\"2,3\n", "line 3: cell 1 goes on behind"},
    {"a,b\n1,2\n3,\xe9\n", "line 3: byte 3 is 0xE9"},
    {"\xff\xfe"
     "a,b\n",
     "line 1: byte 1 is 0xFF"},
    {"1,2\n3,4\n", "has numbers where a header should"},
    {"a,a\n1,2\n", "2 columns called 'a'"},
    {"a,b,c\n1,2,3\n", "3 columns for it: a, b, c"},
    {"a,b\n", "no rows below its header"},
    {"", "is empty"},
};

TEST_EACH(what_is_unclear_is_named_by_its_place, faults) {
    write_model("m.onnx", ECHO);
    write_text("t.csv", faults[row].text);
    exits_with(2, "weft run m.onnx -i t.csv -o out.csv || { test ! -e out.csv && exit 2; }",
               faults[row].words);
}

TEST(inputs_take_the_columns_of_their_names) {
    write_model("m.onnx", "input town string[n,1]; input rooms i64[n]; input x f32[n,2];"
                          "t = Identity(town); r = Identity(rooms); y = Identity(x); output t r y");
    write_text("t.csv", "a,Rooms,town,b\n1,3,\"=A1,x\",2\n");
    ck_assert_str_eq(succeeds("weft run m.onnx -i t.csv"), "t,r,y_0,y_1\n\"'=A1,x\",3,1.0,2.0\n");
    exits_with(2, "sed -i s/,3,/,3.5,/ t.csv; weft run m.onnx -i t.csv",
               "3.5 does not fit the model's int64");
}

/* ---- Training ---- */

#define LINEAR "input x f32[n,2]; weight w f32[2,2] = 1 0 0 1; y = MatMul(x, w); output y"
#define TRAIN                                                                                                \
    "weft train m.onnx -i t.csv --target-column risk --loss cross-entropy --steps 1 --lr 0 --json --save s.onnx "

static double first_loss(const char *line) {
    return json_real_value(json_object_get(prints_json(line), "loss"));
}

/* The right class, in byte or numeric order, leads by 1 in the first row and by 2 in the second. */
static const char *const labels[][2] = {
    {"=high", "low"}, {"Z", "a"}, {"0", "1.0"}, {"-1", "1"}, {"9", "10"}, {"z", "e\xcc\x81"},
};

TEST_EACH(labels_become_classes_in_order, labels) {
    write_model("m.onnx", LINEAR);
    AUTO_FREE char *text = format_text("a,b,risk\n0,1,%s\n2,0,%s\n", labels[row][1], labels[row][0]);
    write_text("t.csv", text);
    ck_assert_double_eq_tol(first_loss(TRAIN), (log1p(exp(-1)) + log1p(exp(-2))) / 2, 1e-6);
    succeeds("weft eval s.onnx -i t.csv --min-accuracy 1 && weft compare s.onnx s.onnx -i t.csv");
}

TEST(labels_in_another_case_are_one_class_if_the_model_has_no_room_for_two) {
    write_model("m.onnx", LINEAR);
    write_text("t.csv", "a,b,risk\n0,1,LOW\n0,1,low\n0,1,low\n2,0,high\n");
    ASSERT_CONTAINS(succeeds(TRAIN "&& weft info s.onnx"), "[\"high\",\"low\"]");
    exits_with(2, "echo 2,0,high >>t.csv; sed -i s/LOW/lwo/ t.csv; " TRAIN,
               "'lwo', on 1 of the rows and first on line 2");
}

TEST(the_saved_model_remembers_columns_classes_and_scaling) {
    write_model("m.onnx", LINEAR);
    write_text("t.csv", "id,a,b,risk\nr1,10,7,=high\nr2,30,7,low\n");
    succeeds(TRAIN "--standardize --ignore-column id");
    ASSERT_CONTAINS(succeeds("weft info s.onnx"), "\"mean\":[20.0,7.0],\"std\":[10.0,1.0]");

    /* These become (2, 0) and (0, 1). */
    write_text("new.csv", "B,name,A\n7,@first,40\n8,second,20\n");
    ck_assert_str_eq(succeeds("weft run s.onnx -i new.csv --id-column name -o out.csv && cat out.csv"),
                     "name,class,probability,p_=high,p_low\n"
                     "'@first,'=high,0.880797,0.880797,0.119203\n"
                     "second,low,0.731059,0.268941,0.731059\n");
    ck_assert_str_eq(
        succeeds("weft run s.onnx -i new.csv --top 2 -o out.jsonl && head -1 out.jsonl"),
        "{\"class\": \"=high\", \"probability\": 0.880797, \"class_2\": \"low\", \"probability_2\": 0.119203}\n");
    ck_assert_str_eq(succeeds("weft run s.onnx -i new.csv --top 0"), "y_0,y_1\n2.0,0.0\n0.0,1.0\n");

    write_text("test.csv", "a,b,risk\n40,7,=HIGH\n20,8, low\n");
    succeeds("weft eval s.onnx -i test.csv --min-accuracy 1");
    exits_with(2, "sed -i s/low/lo/ test.csv; weft eval s.onnx -i test.csv",
               "line 3, column 'risk': 'lo' is not one");
    exits_with(2, "weft eval s.onnx -i new.csv", "has no column 'risk'; it has B, name, A");
}

/* Each row's number is a power of two, so the mean says which rows it was taken over. The model gives 0, so
 * its held-out error is the mean of the others. */
TEST(held_out_rows_have_no_say_in_the_scaling) {
    write_model("m.onnx", "input x f32[n,1]; weight w f32[1,1] = 0; y = MatMul(x, w); output y");
    write_text("t.csv", "a,t\n1,1\n2,2\n4,4\n8,8\n16,16\n32,32\n64,64\n");
    const char *result =
        succeeds("weft train m.onnx -i t.csv --target-column t --loss l1 --lr 0 --standardize "
                 "--holdout 0.4 --json --save s.onnx");
    const char *held = strstr(result, "\"held_out_loss\": ");
    ck_assert_ptr_nonnull(held);
    double held_sum = 3 * strtod(strchr(held, ' '), NULL);
    const char *mean = strstr(succeeds("weft info s.onnx"), "\"mean\":[");
    ck_assert_ptr_nonnull(mean);
    ck_assert_double_eq_tol(strtod(strchr(mean, '[') + 1, NULL), (127 - held_sum) / 4, 1e-4);
}

TEST(a_regression_is_named_after_its_target) {
    write_model("m.onnx", "input x f32[n,2]; weight w f32[2,1] = 1 2; y = MatMul(x, w); output y");
    write_text("t.csv", "a,price,b\n1,4,1\n0,1,2\n");
    ck_assert_double_eq(
        first_loss("weft train m.onnx -i t.csv --target-column price --loss mse --lr 0 --json --save s.onnx"),
        (1 + 9) / 2.0);
    exits_with(2, "weft eval s.onnx -i t.csv", "name its loss with --loss");
    ck_assert_str_eq(succeeds("weft run s.onnx -i t.csv -i t.csv"), "price\n3.0\n4.0\n3.0\n4.0\n");
}

/* The scores are 1 and -2 for the first row, and 2 and 0 for the second. */
static const struct {
    const char *weights, *flags, *wanted;
    double loss;
} binaries[] = {
    {"f32[2,1] = 1 0", "--target-column spam",
     "class,probability,p_no,p_yes\nyes,0.731059,0.268941,0.731059\n", (0.3132617 + 2.1269280) / 2},
    {"f32[2,2] = 1 0 0 1", "--target-column red --target-column big",
     "class,probability,p_red,p_big\nred,0.731059,0.731059,0.119203\n",
     (0.3132617 + 0.1269280 + 2.1269280 + 0.6931472) / 4},
};

TEST_EACH(scores_learned_by_bce_are_each_a_probability, binaries) {
    AUTO_FREE char *model =
        format_text("input x f32[n,2]; weight w %s; y = MatMul(x, w); output y", binaries[row].weights);
    AUTO_FREE char *line = format_text(
        "weft train m.onnx -i t.csv --column a --column b %s --loss bce --lr 0 --json --save s.onnx",
        binaries[row].flags);
    write_model("m.onnx", model);
    write_text("t.csv", "a,b,spam,red,big\n1,-2,yes,1,0\n2,0,no,false,true\n");
    ck_assert_double_eq_tol(first_loss(line), binaries[row].loss, 1e-6);
    ASSERT_CONTAINS(succeeds("weft run s.onnx -i t.csv"), binaries[row].wanted);
    succeeds("weft eval s.onnx -i t.csv --loss bce");
}

static const struct {
    const char *line, *words;
} refusals[] = {
    {"echo 0,0,other >>t.csv; " TRAIN, "3 classes (high, low, other), but the model has 2"},
    {"echo 0,0, >>t.csv; " TRAIN, "line 4, column 'risk': the cell is empty"},
    {"weft train m.onnx -i t.csv --ignore-column risk --loss cross-entropy", "--target-column"},
    {"weft train m.onnx -i t.csv --target-column risc --loss cross-entropy",
     "no column 'risc'; it has a, b, risk"},
    {TRAIN "--column a --column risk", "both a feature and the target"},
    {TRAIN "--tokenizer t.json", "need --text-column"},
    {TRAIN "-i x.npy", "x.npy is no table"},
    {"weft run m.onnx -i x.npy --column a", "--column is for tables"},
    {"weft run m.onnx -i t.csv --ignore-column risk -o t.csv", "would overwrite"},
    {"weft run m.onnx -i t.csv --ignore-column risk >/dev/full", "standard output"},
};

TEST_EACH(what_cannot_be_used_is_named, refusals) {
    write_model("m.onnx", LINEAR);
    write_text("t.csv", "a,b,risk\n0,1,low\n2,0,high\n");
    exits_with(2, refusals[row].line, refusals[row].words);
}

/* ---- Texts ---- */

static void write_text_task(const char *tokens) {
    AUTO_FREE char *model = format_text(
        "input input_ids i64[n,%s]; input attention_mask i64[n,%s]; input token_type_ids i32[n,%s];"
        "i = Identity(input_ids); m = Identity(attention_mask); t = Identity(token_type_ids); output i m t",
        tokens, tokens, tokens);
    write_model("m.onnx", model);
    write_text(
        "tokenizer.json",
        "{\"pre_tokenizer\":{\"type\":\"Whitespace\"},"
        "\"post_processor\":{\"type\":\"BertProcessing\",\"cls\":[\"[CLS]\",1],\"sep\":[\"[SEP]\",2]},"
        "\"model\":{\"type\":\"WordPiece\",\"unk_token\":\"[UNK]\",\"continuing_subword_prefix\":\"##\","
        "\"max_input_chars_per_word\":100,"
        "\"vocab\":{\"[UNK]\":0,\"[CLS]\":1,\"[SEP]\":2,\"[PAD]\":3,\"a\":4,\"b\":5}}}");
    write_text("t.csv", "q,r\na,b\n\"b\na\",a\nb,b\n");
}

TEST(each_batch_is_padded_to_its_own_length) {
    write_text_task("t");
    ck_assert_str_eq(
        succeeds("weft run m.onnx -i t.csv --text-column q --batch 2 -o o.jsonl && tr -d ' \"' <o.jsonl"),
        "{i:[1,4,2,3],m:[1,1,1,0],t:[0,0,0,0]}\n"
        "{i:[1,5,4,2],m:[1,1,1,1],t:[0,0,0,0]}\n"
        "{i:[1,5,2],m:[1,1,1],t:[0,0,0]}\n");
    exits_with(2, "weft run m.onnx -i t.csv --text-column q --batch 2 -o o.npz", "write a .jsonl file");
    exits_with(0, "weft run m.onnx -i t.csv --text-column q --max-tokens 3",
               "1 of the 3 texts are cut to 3 tokens");
    exits_with(2, "rm tokenizer.json; weft run m.onnx -i t.csv --text-column q", "give --tokenizer FILE");
}

TEST(a_pair_fills_a_declared_length) {
    write_text_task("6");
    ASSERT_CONTAINS(succeeds("weft run m.onnx -i t.csv --text-column q --text-column r"),
                    "\n1,4,2,5,2,3,1,1,1,1,1,0,0,0,0,1,1,0\n");
}

TEST(a_model_refuses_another_vocabulary) {
    write_text_task("t");
    write_model("m.onnx", "input ids i64[n,t]; weight w f32[6,2]; e = Gather(w, ids); weight axes i64[1] = 1;"
                          "y = ReduceSum(e, axes) keepdims=0; output y");
    succeeds(
        "weft train m.onnx -i t.csv --text-column q --target-column r --loss cross-entropy --save s.onnx &&"
        "weft eval s.onnx -i t.csv");
    exits_with(2, "sed -i 's/\"b\"/\"c\"/' tokenizer.json; weft run s.onnx -i t.csv", "another vocabulary");
}

/* ---- Batches ---- */

static const struct {
    const char *model, *wanted;
} batches[] = {
    {"input x f32[1,2]; y = Neg(x); output y", "f32[5,2] = -1 -2 -3 -4 -5 -6 -7 -8 -9 -10"},
    {"input x f32[2,2]; weight a f32[2,2] = 1; y = Add(x, a); output y", "f32[5,2] = 2 3 4 5 6 7 8 9 10 11"},
    {"input x f32[8,2]; y = Neg(x); output y", "f32[5,2] = -1 -2 -3 -4 -5 -6 -7 -8 -9 -10"},
    {"input x f32[2,2]; y = Softmax(x) axis=0; output y", NULL},
};

TEST_EACH(samples_are_run_whatever_batch_the_model_declares, batches) {
    write_model("m.onnx", batches[row].model);
    write_npy("x.npy", "f32[5,2] = 1 2 3 4 5 6 7 8 9 10");
    exits_with(batches[row].wanted ? 0 : 2, "weft run m.onnx -i x.npy -o out",
               batches[row].wanted ? "" : "(Softmax) mixes the samples");
    if (batches[row].wanted)
        assert_pb("out/output_0.pb", batches[row].wanted);
}

static WeftStatus count_batch(void *batches_seen, size_t done, size_t total, WeftError *error) {
    ++*(int *)batches_seen;
    return WEFT_OK;
}

TEST(the_library_predicts_a_file) {
    write_text("t.csv", "a,b\n1,2\n3,4\n5,6\n");
    int seen = 0;
    WeftModel *model = text_model(ECHO);
    WeftPredictionSpec spec = {.model = model,
                               .data = {.inputs = (const char *[]){"t.csv"}, .n_inputs = 1},
                               .batch = 2,
                               .output = "out.tsv",
                               .on_batch = count_batch,
                               .context = &seen};
    MUST(weft_predict(&spec, &test_error));
    ck_assert_int_eq(seen, 2);
    ck_assert_str_eq(succeeds("cat out.tsv"), "y_0\ty_1\n1.0\t2.0\n3.0\t4.0\n5.0\t6.0\n");
    weft_model_free(model);
}
