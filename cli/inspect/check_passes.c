/* weft check-passes: does optimization change any tensor? */
#include "commands.h"

#include <stdlib.h>
#include <weft/debug.h>

static double tolerance = 1e-3;
static bool lists_all;

static void note(void *rows, const WeftComparison *c) {
    json_array_append_new(rows, json_pack("{so so so so sb}", "tensor", json_text(c->tensor), "node",
                                          json_text(c->node), "made_by", json_text(c->made_by), "difference",
                                          json_number(c->difference), "differs", c->difference > tolerance));
    if (!wants_json && (lists_all || c->difference > tolerance))
        printf("%10.3g  %s%s%s\n", c->difference, name_label(c->tensor).text, *c->made_by ? "  by " : "",
               c->made_by);
}

static WeftStatus compare(Session *session, const char *path, WeftError *error) {
    TRY(session_open(session, path, FEED_MADE_UP, error));
    json_t *rows = json_array();
    json_object_set_new(session->json, "tensors", rows);
    TRY(weft_request_compare_passes(session->request, tolerance, note, rows, error));
    double largest = 0;
    for (size_t i = 0; i < json_array_size(rows); i++)
        largest = MAX(largest, json_real_value(json_object_get(json_array_get(rows, i), "difference")));
    if (!wants_json)
        printf("%zu tensors agree; the largest difference is %.3g\n", json_array_size(rows), largest);
    return WEFT_OK;
}

static WeftStatus check_passes(const Texts *operands, WeftError *error) {
    if (flag_was_given("passes"))
        return error_set(error, WEFT_INVALID,
                         "check-passes runs the model both ways, so it takes no --passes");
    Session session;
    return session_close(&session, compare(&session, operands->items[0], error), error);
}

const Command check_passes_command = {
    .name = "check-passes",
    .operands = "MODEL",
    .summary = "Compare each tensor with and without the optional passes",
    .examples = "  weft check-passes model.onnx --input batch.npz\n"
                "  weft check-passes model.onnx --all --tolerance 1e-5\n",
    .flags =
        (const Flag[]){
            {"tolerance", FLAG_NUMBER, &tolerance, "X",
             "as a share of each tensor's largest magnitude (default: 1e-3)"},
            {"all", FLAG_SWITCH, &lists_all, NULL, "also list the tensors that agree"},
            {0},
        },
    .groups = {&input_flags, &compile_flags, &schedule_flags, &memory_flags, &replica_flags, &loss_flags,
               &loss_setting_flags, &json_flags},
    .run = check_passes,
};
