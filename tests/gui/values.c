/* Tensors and numbers that a document gets by running its model again. */
#include "gui/fixture.h"
#include "model/slice.h"

#include <math.h>

/* For an input of ones, the first column of the product. */
#define FIRST_SUM ((1 + 9 + 17 + 25 + 33 + 41 + 49 + 57) / 64.0)

static WeftDocument *open_with_ones(void) {
    WeftDocument *document = open_chain(1);
    write_samples();
    recipe_set(&document->recipe, SETTING_INPUT, "x=x.npy");
    return document;
}

TEST(a_run_shows_its_output_and_then_any_tensor) {
    g_autoptr(WeftDocument) document = open_with_ones();
    const WeftSummary *summary = &document->contents.summary;
    ck_assert_int_lt(document->contents.value, 0);
    run_to_end(document);
    ck_assert_str_eq(document->values.subject, "y");
    ck_assert_double_eq_tol(summary->values[0], -log(FIRST_SUM), 1e-6);
    weft_document_select_named(document, "log");
    weft_document_select_named(document, "block0/product"); /* which the plan has fused away */
    AWAIT(!document->pending);
    ck_assert_double_eq(summary->values[0], FIRST_SUM);
    ck_assert_uint_eq(weft_tensor_elements(document->values.answer->tensor), 64 * 8);
}

TEST(the_graph_is_coloured_by_numbers) {
    g_autoptr(WeftDocument) document = open_with_ones();
    g_autoptr(WeftScene) scene = laid_out_scene(document);
    weft_scene_set_colouring(scene, WEFT_COLOUR_BY_RANGE);
    AWAIT(!document->pending && !weft_scene_is_busy(scene));
    const WeftBox *box = &scene->sheet->picture->boxes[box_named(scene, "block0/product")];
    ck_assert_str_eq(box->lines[box->n_lines - 1].text, "magnitude 4.5"); /* (8 + 16 + ... + 64) / 64 */
    weft_scene_colour_by_error(scene, "absent.onnx");
    AWAIT(!document->pending && !weft_scene_is_busy(scene));
    ASSERT_CONTAINS(document->problem, "absent.onnx");
}

static const struct {
    WeftShape shape;
    bool as_image;
    const char *place; /* of row 1 and column 2, in the last plane */
    double number;
} slices[] = {
    {{3, {2, 3, 4}}, false, "[1, 1, 2]", 18},
    {{4, {2, 3, 4, 1}}, false, "[1, 1, 2, 0]", 18},
    {{4, {1, 3, 2, 4}}, true, "[0, :, 1, 2]", 6},
    {{3, {2, 4, 3}}, true, "[1, 2, :]", 18},
};

TEST_EACH(a_plane_is_found_by_its_indices, slices) {
    int16_t counting[24];
    for (size_t i = 0; i < G_N_ELEMENTS(counting); i++)
        counting[i] = (int16_t)i;
    WeftTensor tensor = {WEFT_INT16, slices[row].shape, counting};
    Slice slice = slice_of(&tensor, slices[row].as_image);
    for (int axis = 0; axis < tensor.shape.rank; axis++)
        slice.index[axis] = tensor.shape.dims[axis] - 1;
    g_autofree char *place = slice_place(&slice, 1, 2);
    ck_assert_str_eq(place, slices[row].place);
    ck_assert_double_eq(slice_number(&slice, 1, 2, 0), slices[row].number);
}
