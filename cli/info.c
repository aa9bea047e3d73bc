/* weft info: what is in a model, and whether it can run and train. */
#include "commands.h"

#include <inttypes.h>

typedef const WeftPort *PortAt(const WeftModel *model, size_t index);

/* ---- For people ---- */

static void print_ports(const char *heading, const WeftModel *model, PortAt *port_at) {
    int width = 0;
    size_t n_defaults = 0;
    const WeftPort *port;
    for (size_t i = 0; (port = port_at(model, i)); i++)
        if (!port->has_default)
            width = MAX(width, (int)MIN(strlen(port->name), 40));
    printf("\n%s\n", heading);
    for (size_t i = 0; (port = port_at(model, i)); i++)
        if (port->has_default)
            n_defaults++;
        else
            printf("  %-*s  %s\n", width, name_label(port->name).text, port_label(port).text);
    if (n_defaults)
        printf("  (and %zu with an initializer)\n", n_defaults);
}

static void print_operators(const WeftModelSummary *summary) {
    printf("\nOperators\n");
    for (size_t i = 0; i < summary->n_operators; i++) {
        const WeftOperatorCount *op = &summary->operators[i];
        printf("  %6zu  %s%s%s-%d%s\n", op->count, name_label(op->domain).text, *op->domain ? ":" : "",
               name_label(op->type).text, op->version, op->is_known ? "" : "  (unknown)");
    }
}

static void print_model(const char *path, const WeftModel *model) {
    const WeftModelSummary *summary = weft_model_summary(model);
    printf("%s: IR version %" PRId64, name_label(path).text, summary->ir_version);
    if (*summary->producer)
        printf(", made by %s %s", name_label(summary->producer).text,
               name_label(summary->producer_version).text);
    printf("\n%zu nodes; %zu initializers with %zu elements (%s)\n", summary->n_nodes,
           summary->n_initializers, summary->initializer_elements,
           size_label(summary->initializer_bytes).text);
    print_ports("Inputs", model, weft_model_input);
    print_ports("Outputs", model, weft_model_output);
    print_operators(summary);
    const char *key;
    for (size_t i = 0; (key = weft_model_metadata_key(model, i)); i++)
        printf("%s  %s = %s\n", i ? "" : "\nMetadata\n", name_label(key).text,
               name_label(weft_model_metadata(model, key)).text);
    printf("\n");
}

/* ---- As JSON ---- */

static json_t *json_ports(const WeftModel *model, PortAt *port_at) {
    json_t *ports = json_array();
    const WeftPort *port;
    for (size_t i = 0; (port = port_at(model, i)); i++) {
        json_t *shape = json_shape(&port->shape);
        for (int axis = 0; axis < port->shape.rank; axis++)
            if (port->dim_names[axis])
                json_array_set_new(shape, (size_t)axis, json_text(port->dim_names[axis]));
        json_array_append_new(ports, json_pack("{so ss so sb sb sb}", "name", json_text(port->name), "type",
                                               weft_type_name(port->type), "shape", shape, "sequence",
                                               port->is_sequence, "optional", port->is_optional,
                                               "has_default", port->has_default));
    }
    return ports;
}

static json_t *json_model(const WeftModel *model) {
    const WeftModelSummary *summary = weft_model_summary(model);
    json_t *operators = json_array(), *metadata = json_object();
    for (size_t i = 0; i < summary->n_operators; i++) {
        const WeftOperatorCount *op = &summary->operators[i];
        json_array_append_new(operators, json_pack("{so so si sI sb}", "domain", json_text(op->domain),
                                                   "type", json_text(op->type), "version", op->version,
                                                   "count", (json_int_t)op->count, "known", op->is_known));
    }
    const char *key;
    for (size_t i = 0; (key = weft_model_metadata_key(model, i)); i++) {
        AUTO_FREE char *valid = valid_utf8(key);
        json_object_set_new(metadata, valid, json_text(weft_model_metadata(model, key)));
    }
    return json_pack(
        "{sI so so sI sI sI sI so so so so}", "ir_version", (json_int_t)summary->ir_version, "producer",
        json_text(summary->producer), "producer_version", json_text(summary->producer_version), "nodes",
        (json_int_t)summary->n_nodes, "initializers", (json_int_t)summary->n_initializers,
        "initializer_elements", (json_int_t)summary->initializer_elements, "initializer_bytes",
        (json_int_t)summary->initializer_bytes, "inputs", json_ports(model, weft_model_input), "outputs",
        json_ports(model, weft_model_output), "operators", operators, "metadata", metadata);
}

/* ---- Verdicts ---- */

/* `answer` is true, false, or null for "unknown". */
static void give_verdict(Session *session, const char *verb, json_t *answer, const char *reasons) {
    AUTO_FREE char *key = format_text("can_%s", verb), *why = format_text("why_not_%s", verb);
    if (!wants_json)
        printf("Can %s: %s\n", verb, json_is_null(answer) ? "unknown" : json_is_true(answer) ? "yes" : "no");
    json_t *lines = json_array();
    for (const char *line = reasons; *line; line += strspn(line, "\n")) {
        AUTO_FREE char *reason = format_text("%.*s", (int)strcspn(line, "\n"), line);
        line += strlen(reason);
        json_array_append_new(lines, json_text(reason));
        make_printable(reason, ' ');
        if (!wants_json)
            printf("  %s\n", reason);
    }
    json_object_set_new(session->json, key, answer);
    json_object_set_new(session->json, why, lines);
}

static WeftStatus try_planning(Session *session, WeftError *error) {
    TRY(weft_compile(session->model, session->options, &session->program, error));
    TRY(weft_request_new(session->program, &session->request, error));
    TRY(session_feed(session, FEED_SHAPES, error));
    return weft_request_plan(session->request, error);
}

/* Shapes that were only guessed may be what is wrong. */
static bool is_certain(const Session *session, WeftStatus failure) {
    return !session->guessed || failure == WEFT_UNSUPPORTED;
}

static WeftStatus describe(Session *session, const char *path, WeftError *error) {
    TRY(session_load(session, path, error));
    if (wants_json)
        json_object_update_new(session->json, json_model(session->model));
    else
        print_model(path, session->model);

    WeftStatus status = try_planning(session, error);
    if (status != WEFT_OK) {
        bool is_known = is_certain(session, status);
        give_verdict(session, "run", is_known ? json_false() : json_null(), error->message);
        give_verdict(session, "train", is_known ? json_false() : json_null(), "");
        return is_known ? error_context(error, status, "%s cannot run", path) : WEFT_OK;
    }
    give_verdict(session, "run", json_true(), "");
    status = check_trainable(session, error);
    bool is_known = status == WEFT_OK || is_certain(session, status);
    give_verdict(session, "train", is_known ? json_boolean(status == WEFT_OK) : json_null(),
                 status == WEFT_OK ? "" : error->message);
    return WEFT_OK;
}

static WeftStatus info(const Texts *operands, WeftError *error) {
    Session session;
    return session_close(&session, describe(&session, operands->items[0], error), error);
}

const Command info_command = {
    "info",
    "MODEL",
    "Show what is in a model, and every reason why it cannot run or train",
    "  weft info model.onnx\n"
    "  weft info detector.onnx --dim height=640 --dim width=640 --json\n",
    .groups = {&input_flags, &operator_flags, &json_flags},
    .run = info,
};
