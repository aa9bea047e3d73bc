/* Models that know custom operators. */
#include "ir/custom.h"
#include "ir/options/options.h"
#include "onnx/document.h"

static const CustomOperator *find_custom(const Document *document, const char *domain, const char *type) {
    EACH (custom, document->operators)
        if (same_text((*custom)->user.domain, domain) && same_text((*custom)->user.type, type))
            return *custom;
    return NULL;
}

const struct OpDef *document_operator(const Document *document, const char *domain, const char *type) {
    const CustomOperator *custom = find_custom(document, domain, type);
    return custom ? &custom->forward : NULL;
}

static WeftStatus teach(WeftModel *copy, const WeftOptions *options, WeftError *error) {
    Document *document = copy->document;
    EACH (user, options->operators) {
        if (find_custom(document, (*user)->domain, (*user)->type))
            continue;
        const CustomOperator *custom = custom_operator_new(document->arena, *user);
        if (!custom || !ARRAY_PUSH(document->arena, &document->operators, custom))
            return arena_error(document->arena, error);
    }
    return import_model(copy, error);
}

WeftStatus weft_model_with_operators(const WeftModel *model, const WeftOptions *options, WeftModel **out,
                                     WeftError *error) {
    *out = NULL;
    TRY(error_copy(error, &options->error));
    bool knows_all = true;
    EACH (user, options->operators) {
        const CustomOperator *known = find_custom(model->document, (*user)->domain, (*user)->type);
        if (known &&
            (known->user.kernel.run != (*user)->kernel.run || known->user.context != (*user)->context))
            return error_set(error, WEFT_INVALID, "the model already knows another %s", known->forward.type);
        knows_all &= known != NULL;
    }
    if (knows_all) {
        *out = model_retain(model);
        return WEFT_OK;
    }
    TRY(model_copy(model, out, error));
    return keep_model_if(teach(*out, options, error), out);
}
