#include "dot/graphs.h"

#include <stdio.h>
#include <string.h>
#include <weft/builder.h>

const WeftGraph *graph_of(WeftModel *model) {
    const WeftGraph *graph;
    MUST(weft_model_graph(model, &graph, &test_error));
    weft_model_free(model);
    return graph;
}

WeftModel *layered_model(int layers, bool has_scopes) {
    static const char *const steps[][2] = {{"mix/dense", "MatMul"}, {"mix/dense", "Add"}, {"mix", "Softmax"},
                                           {"mix", "Mul"},          {"mix", "Erf"},       {"out", "MatMul"},
                                           {"out", "Relu"},         {"out", "Add"}};
    WeftBuilder *b;
    WeftModel *model;
    MUST(weft_builder_new(17, &b, &test_error));
    WeftTensor numbers = text_tensor("f32[4,4]");
    const char *x = weft_builder_input(b, &(WeftPort){"x", WEFT_FLOAT32, {2, {4, 4}}});
    for (int i = 0; i < 8 * layers; i++) {
        const char *const *step = steps[i % 8];
        bool is_binary = strchr("MA", *step[1]);
        x = weft_builder_op(
            b, step[1], (const char *[]){x, is_binary ? weft_builder_initializer(b, NULL, &numbers) : NULL},
            1 + is_binary);
        char name[64];
        snprintf(name, sizeof name, "/net/layer.%d/%s/%s", i / 8, step[0], step[1]);
        if (has_scopes)
            weft_builder_set_name(b, name);
    }
    weft_builder_output(b, &(WeftPort){x});
    MUST(weft_builder_finish(b, &model, &test_error));
    return model;
}

WeftView *view_of(const WeftGraph *graph, const WeftGraph *before) {
    WeftView *view;
    MUST(weft_view_new(graph, &(WeftViewOptions){before}, &view, &test_error));
    weft_graph_free(graph);
    weft_graph_free(before);
    return view;
}

WeftPicture *picture_of(WeftView *view, WeftColouring colouring) {
    WeftPicture *picture;
    MUST(weft_picture_new(view, &(WeftPictureStyle){colouring}, &picture, &test_error));
    weft_view_free(view);
    return picture;
}

const WeftBox *box_saying(const WeftPicture *picture, const char *words) {
    for (const WeftBox *box = picture->boxes; box < picture->boxes + picture->n_boxes; box++)
        for (int i = 0; i < box->n_lines; i++)
            if (strstr(box->lines[i].text, words))
                return box;
    return NULL;
}
