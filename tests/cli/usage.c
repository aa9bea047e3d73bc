/* What all commands share: help, flags, exit statuses and closed outputs. */
#include "cli/files.h"

#include <string.h>
#include <unistd.h>

#define MODEL "input x f32[n]; y = Identity(x); output y"

static const struct {
    const char *line, *words;
} refusals[] = {
    {"weft", "Usage: weft COMMAND"},
    {"weft walk m.onnx", "no command 'walk'"},
    {"weft trian m.onnx", "did you mean train?"},
    {"weft evaluate m.onnx", "did you mean eval?"},
    {"weft train m.onnx --epoch=2", "did you mean --epochs?"},
    {"weft train m.onnx --batch-size 2", "did you mean --batch?"},
    {"weft train m.onnx --weight_decay 2", "did you mean --weight-decay?"},
    {"touch n.txt; weft edit m.onnx --labels n.txt -o n.txt", "the file of --labels"},
    {"weft run", "usage: weft run MODEL"},
    {"weft run m.onnx other.onnx", "'other.onnx' is one too many; each file of data needs its own --input"},
    {"weft train m.onnx --checkpoint ./m.onnx", "--checkpoint would overwrite m.onnx"},
    {"touch x.npy; weft train m.onnx --input x=x.npy --log x.npy", "overwrite x.npy, the file of --input"},
    {"touch d.npz; weft run m.onnx --target d.npz:y -o d.npz", "overwrite d.npz, the file of --target"},
    {"weft train m.onnx --save out --checkpoint out", "overwrite out, the file of --checkpoint"},
    {"weft train m.onnx --log ./out --checkpoint out", "overwrite ./out, the file of --checkpoint"},
    {"touch a:b.npz; weft run m.onnx -i x=y=a:b.npz:k -o a:b.npz", "the file of --input"},
    {"mkdir out; touch out/output_0.pb; weft run m.onnx -i out/output_0.pb -o out", "the file of --input"},
    {"mkdir -p set/a; touch far; ln -s ../../far set/a/1.png; weft train m.onnx -i set --log far",
     "overwrite far, the file of --input"},
    {"mkdir case; cp m.onnx case/model.onnx; weft test case --junit case/model.onnx", "a file of case"},
    {"weft bench m.onnx --threads 1 --threads 2", "--threads is given twice, as '1' and as '2'"},
    {"weft bench m.onnx --dim n=1 --dim n=2", "--dim is given twice"},
    {"weft bench m.onnx --seconds 0 --record r.weft && weft events r.weft >/dev/full", "standard output"},
    {"weft info m.onnx >&-", "standard output"},
    {"weft run m.onnx --fast", "--fast: unknown option (see"},
    {"weft bench m.onnx --threads", "--threads: missing argument"},
    {"weft bench m.onnx --threads 0", "--threads takes a whole number from 1"},
    {"weft bench m.onnx --threads 2x", "not '2x'"},
    {"weft bench m.onnx --seed -1", "from 0"},
    {"weft bench m.onnx --seconds nan", "--seconds takes a number"},
    {"weft bench m.onnx --passes some", "all or none"},
    {"weft bench m.onnx --isa neon64", "neon64"},
    {"weft bench m.onnx --dim n", "NAME=N"},
    {"weft bench m.onnx --dim n=-2", "NAME=N"},
    {"weft bench m.onnx --dim m=2", "it has n"},
    {"weft bench m.onnx --dim n=9000000000000000000", "valid shape"},
    {"weft info absent.onnx", "cannot open absent.onnx: No such file"},
    {"weft info .", "a folder"},
    {"mkfifo pipe && weft info pipe", "not a regular file"},
    {"weft test . --junit absent/results.xml", "there is no folder absent/"},
    {"weft info m.onnx >/dev/full", "No space left"},
};

TEST_EACH(bad_usage_exits_with_2, refusals) {
    write_model("m.onnx", MODEL);
    exits_with(2, refusals[row].line, refusals[row].words);
}

TEST(every_command_has_help_with_examples) {
    succeeds("for command in $(weft --help | sed -n 's/^  \\([a-z-]*\\)  .*/\\1/p'); do"
             "  weft $command --help | grep -A99 ^Examples: | grep -q \"weft $command\" || exit 1; "
             "done; test $command");
    ASSERT_CONTAINS(succeeds("weft help run"), "--anchor");
    ASSERT_CONTAINS(succeeds("weft --version"), "weft 0.");
}

TEST(flags_may_come_anywhere_and_in_both_forms) {
    write_model("m.onnx", MODEL);
    write_npy("x.npy", "f32[1] = 7");
    ASSERT_CONTAINS(succeeds("weft run --threads=1 --input x=x.npy m.onnx --passes none --isa baseline"),
                    " 7\n");
}

TEST(a_closed_pipe_is_no_signal) {
    write_model("m.onnx", MODEL);
    int ends[2];
    ck_assert(pipe(ends) == 0 && close(ends[0]) == 0 && dup2(ends[1], 9) == 9);
    succeeds("weft info m.onnx >&9");
}

TEST(flags_follow_the_file_whatever_the_environment) {
    write_model("m.onnx", MODEL);
    prints_json("POSIXLY_CORRECT=1 weft info m.onnx --json --json");
}

TEST(a_dry_run_writes_nothing) {
    write_model("m.onnx", "input x f32[n,2]; weight w f32[2,2]; y = MatMul(x, w); output y");
    ck_assert_str_eq(succeeds("weft train m.onnx --loss mse --dry-run --record r --trace t --log l --save s"
                              " --checkpoint c --dot-checks all --dot-dir d >/dev/null && ls"),
                     "m.onnx\n");
}

TEST(control_characters_are_escaped) {
    write_model("m.onnx", MODEL);
    succeeds("weft edit m.onnx --metadata 'note=\xc2\x9b"
             "2J \x1b[m \xc3\xa9' -o m.onnx");
    ASSERT_CONTAINS(succeeds("weft info m.onnx"), "\\xc2\\x9b2J \\x1b[m \xc3\xa9");
    ASSERT_CONTAINS(succeeds("weft info m.onnx --json"), "\\u009b2J \\u001B[m \xc3\xa9");
    exits_with(2, "weft info 'a\xc2\x9b\x9bz'", "a???z");
}

TEST(a_plan_that_ends_early_passes_no_memory_limit) {
    write_model("m.onnx", "input x f32[9]; i = NonZero(x); y = Add(i, i); output y");
    exits_with(2, "weft plan m.onnx --memory-limit 1G", "limit");
}
