/* ONNX's own cases, from Debian's libonnx-testdata. Exactly those in unsupported.txt fail. */
#include "cli/shell.h"

#include <string.h>

#define CASES "/usr/share/libonnx-testdata/data"

static const char *const groups[] = {"node", "pytorch-converted", "pytorch-operator", "simple"};

TEST_EACH(only_the_listed_cases_fail, groups) {
    /* A listed case that is not installed is passed over, since the package differs between releases. */
    Outcome outcome =
        shell("(cd " CASES " && weft test %s --threads 1) >verdicts\n"
              "grep -q '^ok' verdicts || echo 'no case passes: is libonnx-testdata installed?'\n"
              "grep -E 'it crashed|it ended' verdicts\n"
              "awk 'NR == FNR { listed[$1]; next } { name = $2; sub(/:$/, \"\", name) }"
              "     /^FAIL/ && !(name in listed) { print substr($0, 1, 200) }"
              "     /^ok/ && name in listed { print name, \"passes, but is listed\" }'"
              "    $SOURCE/tests/cli/unsupported.txt verdicts",
              groups[row]);
    ck_assert_msg(!*outcome.out, "%.3000s", outcome.out);
}
