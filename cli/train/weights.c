/* Telling the user what trains. */
#include "train/training.h"

static const char *const roles[] = {
    [WEFT_WEIGHT_CONSTANT] = "constant", [WEFT_WEIGHT_TIED] = "tied", [WEFT_WEIGHT_QUANTIZED] = "quantized",
    [WEFT_WEIGHT_TRAINED] = "trained",
    [WEFT_WEIGHT_FROZEN] = "frozen",
    [WEFT_WEIGHT_STATISTIC] = "running statistic",
    [WEFT_WEIGHT_NORMALISER] = "input normaliser",
    [WEFT_WEIGHT_MASK] = "mask",
    [WEFT_WEIGHT_POSITION_TABLE] = "position table",
    [WEFT_WEIGHT_UNREACHED] = "no gradient",
};

static size_t elements_of(const WeftWeight *weight) {
    return weft_tensor_elements(&(WeftTensor){weight->type, weight->shape});
}

static bool looks_constant(WeftWeightRole role) {
    return role == WEFT_WEIGHT_NORMALISER || role == WEFT_WEIGHT_MASK || role == WEFT_WEIGHT_POSITION_TABLE;
}

WeftStatus announce_weights(const WeftProgram *program, WeftError *error) {
    enum { MOST_NAMED = 4 };
    size_t counts[COUNT(roles)] = {0}, numbers = 0, untied = 0, constants = 0;
    const WeftWeight *weight;
    for (size_t i = 0; (weight = weft_program_weight(program, i)); i++) {
        counts[weight->role]++;
        numbers += weight->role == WEFT_WEIGHT_TRAINED ? elements_of(weight) : 0;
        untied += weight->role == WEFT_WEIGHT_TRAINED && weight->untied_from;
        if (looks_constant(weight->role) && constants++ < MOST_NAMED)
            say("'%s' is not trained (%s), unless --train-only names it", name_label(weight->name).text,
                roles[weight->role]);
    }
    if (constants > MOST_NAMED)
        say("nor are %zu more such constants; --dry-run lists them", constants - MOST_NAMED);
    if (untied)
        say("%zu weights that the exporter had merged with equal ones are untied", untied);
    TRY(require_trained_weights(program, error));
    AUTO_FREE char *frozen = format_text(", %zu frozen", counts[WEFT_WEIGHT_FROZEN]);
    AUTO_FREE char *statistics = format_text(", %zu running statistics", counts[WEFT_WEIGHT_STATISTIC]);
    say("training %zu weights (%zu numbers)%s%s", counts[WEFT_WEIGHT_TRAINED], numbers,
        counts[WEFT_WEIGHT_FROZEN] ? frozen : "", counts[WEFT_WEIGHT_STATISTIC] ? statistics : "");
    return WEFT_OK;
}

static void report_memory(Session *session) {
    const WeftSchedule *schedule = weft_request_schedule(session->request, NULL);
    if (!schedule) {
        say("the memory that a step needs depends on its data: give --input to see it");
        return;
    }
    WeftFootprint other = weft_request_footprint(session->request);
    size_t working = weft_schedule_summary(schedule)->arena_bytes + other.scratch_bytes + other.output_bytes;
    size_t total = working + other.variable_bytes + other.constant_bytes;
    json_object_set_new(session->json, "memory_bytes", json_integer((json_int_t)total));
    if (!wants_json)
        printf("\nmemory: %s = %s trained weights and optimizer state + %s fixed weights + %s for one step\n",
               size_label(total).text, size_label(other.variable_bytes).text,
               size_label(other.constant_bytes).text, size_label(working).text);
}

static json_t *weight_json(const WeftWeight *weight) {
    return json_pack("{so so so so ss}", "name", json_text(weight->name), "consumer",
                     weight->consumer ? json_text(weight->consumer) : json_null(), "untied_from",
                     weight->untied_from ? json_text(weight->untied_from) : json_null(), "shape",
                     json_shape(&weight->shape), "state", roles[weight->role]);
}

void print_weights(Session *session) {
    json_t *list = json_array();
    int width = (int)strlen("weight");
    const WeftWeight *weight;
    for (size_t i = 0; (weight = weft_program_weight(session->program, i)); i++) {
        json_array_append_new(list, weight_json(weight));
        width = MAX(width, (int)strlen(name_label(weight->name).text));
    }
    json_object_set_new(session->json, "weights", list);
    if (!wants_json)
        printf("%-*s  %-24s %10s  %-17s  %s\n", width, "weight", "type", "size", "state", "consumer");
    for (size_t i = 0; !wants_json && (weight = weft_program_weight(session->program, i)); i++)
        printf("%-*s  %-24s %10s  %-17s  %s\n", width, name_label(weight->name).text,
               tensor_label(weight->type, &weight->shape).text,
               size_label(elements_of(weight) * weft_type_size(weight->type)).text, roles[weight->role],
               name_label(weight->consumer ? weight->consumer : "").text);
    report_memory(session);
}
