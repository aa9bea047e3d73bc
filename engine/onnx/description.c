/* What a file says that no run depends on. */
#include "onnx/document.h"

#include <weft/embed.h>

WeftTensor weft_model_output_keys(const WeftModel *model, size_t index) {
    const Value *value = index < model->outputs.count ? model->graph->results.items[index].value : NULL;
    for (const Node *copy; (copy = producer_if(value, "Identity")) && copy->n_in;)
        value = copy->in[0];
    const Node *zip = producer_if(value, "ZipMap");
    for (int i = 0; zip && i < zip->attrs.count; i++) {
        const Attr *keys = &zip->attrs.items[i];
        if (starts_with(keys->name, "classlabels_") && keys->count &&
            (keys->kind == ATTR_INTS || keys->kind == ATTR_TEXTS))
            return (WeftTensor){keys->kind == ATTR_INTS ? WEFT_INT64 : WEFT_STRING, SHAPE(keys->count),
                                (void *)keys->bytes};
    }
    return (WeftTensor){0};
}

/* These fields are not in onnx.proto, so that saving passes them on untouched. Each starts with a varint: a
 * number, or the length of the text that follows. */
static WeftText read_field(const ProtobufCMessage *message, uint32_t tag, uint64_t *varint) {
    WeftText rest = {"", 0};
    for (unsigned i = 0; i < message->n_unknown_fields; i++) {
        const ProtobufCMessageUnknownField *field = &message->unknown_fields[i];
        if (field->tag != tag)
            continue;
        size_t used = 0;
        *varint = 0;
        for (bool has_more = true; has_more && used < MIN(field->len, 10); used++) {
            *varint |= (uint64_t)(field->data[used] & 0x7f) << 7 * used;
            has_more = field->data[used] & 0x80;
        }
        rest = (WeftText){(const char *)field->data + used, field->len - used};
    }
    return rest;
}

WeftModelDescription weft_model_description(const WeftModel *model) {
    enum { DOMAIN = 4, MODEL_VERSION = 5, DOC_STRING = 6, GRAPH_DOC_STRING = 10 };
    const Onnx__Model *proto = model->document->model;
    uint64_t version = 0, length;
    read_field(&proto->base, MODEL_VERSION, &version);
    return (WeftModelDescription){
        .domain = read_field(&proto->base, DOMAIN, &length),
        .description = read_field(&proto->base, DOC_STRING, &length),
        .graph_description = read_field(&proto->graph->base, GRAPH_DOC_STRING, &length),
        .version = (int64_t)version,
    };
}
