/* Telling the user what trains. */
#include "train/training.h"

static const char *const roles[] = {
    [WEFT_WEIGHT_TRAINED] = "trained",
    [WEFT_WEIGHT_FROZEN] = "frozen",
    [WEFT_WEIGHT_STATISTIC] = "running statistic",
    [WEFT_WEIGHT_NORMALISER] = "input normaliser",
    [WEFT_WEIGHT_MASK] = "mask",
    [WEFT_WEIGHT_POSITION_TABLE] = "position table",
    [WEFT_WEIGHT_UNREACHED] = "no gradient",
    [WEFT_WEIGHT_CONSTANT] = "constant",
    [WEFT_WEIGHT_TIED] = "tied",
    [WEFT_WEIGHT_QUANTIZED] = "quantized",
};

static size_t elements_of(const WeftWeight *weight) {
    return weft_tensor_elements(&(WeftTensor){weight->type, weight->shape});
}

/* ---- Before the first step ---- */

static bool is_same_guess(const WeftWeight *one, const WeftWeight *other) {
    return one->is_guess && other->is_guess && one->role == other->role &&
           (one->role == WEFT_WEIGHT_TIED || same_text(one->reason, other->reason));
}

/* One line for all that are guessed alike, when it comes to the first of them. */
static void announce_guess(const WeftProgram *program, const WeftWeight *first) {
    enum { MOST_NAMED = 6 };
    AUTO_TEXTS names = {0};
    size_t count = 0;
    const WeftWeight *weight;
    for (size_t i = 0; (weight = weft_program_weight(program, i)); i++) {
        if (!is_same_guess(weight, first))
            continue;
        if (!count && weight != first)
            return;
        if (count++ < MOST_NAMED)
            texts_add(&names, "'%s'", name_label(weight->label).text);
    }
    if (count > MOST_NAMED)
        texts_add(&names, "and %zu more that --dry-run lists", count - MOST_NAMED);
    AUTO_FREE char *list = texts_join(&names, ", ");
    const char *verb = count > 1 ? "are" : "is", *which = count > 1 ? "them" : "it";
    bool is_of_each = count > 1 && starts_with(first->reason, "it ");
    AUTO_FREE char *reason =
        format_text("%s%s", is_of_each ? "each" : "", first->reason + (is_of_each ? 2 : 0));
    if (first->role == WEFT_WEIGHT_TIED)
        say("%s %s tied, unless --untie names %s: %s", list, verb, which,
            count > 1 ? "each is a copy of another weight" : name_label(first->reason).text);
    else if (first->role == WEFT_WEIGHT_TRAINED)
        say("%s %s trained, unless --freeze names %s: %s", list, verb, which, reason);
    else
        say("%s %s not trained (%s), unless --also-train names %s: %s", list, verb, roles[first->role], which,
            reason);
}

static void announce_guesses(const WeftProgram *program) {
    const WeftWeight *weight;
    const char *note;
    for (size_t i = 0; (note = weft_program_export_note(program, i)); i++)
        say("%s", note);
    for (size_t i = 0; (weight = weft_program_weight(program, i)); i++)
        if (weight->is_guess)
            announce_guess(program, weight);
}

WeftStatus announce_weights(const WeftProgram *program, WeftError *error) {
    size_t counts[COUNT(roles)] = {0}, numbers = 0, untied = 0;
    const WeftWeight *weight;
    for (size_t i = 0; (weight = weft_program_weight(program, i)); i++) {
        counts[weight->role]++;
        numbers += weight->role == WEFT_WEIGHT_TRAINED ? elements_of(weight) : 0;
        untied += weight->role == WEFT_WEIGHT_TRAINED && weight->untied_from;
    }
    announce_guesses(program);
    if (!counts[WEFT_WEIGHT_TRAINED])
        return error_set(error, WEFT_INVALID,
                         "there is nothing to train: no parameter that the loss depends on is left");
    if (untied)
        say("%zu weights that the exporter had merged with equal ones are untied", untied);
    AUTO_FREE char *frozen = format_text(", %zu frozen", counts[WEFT_WEIGHT_FROZEN]);
    AUTO_FREE char *statistics = format_text(", %zu running statistics", counts[WEFT_WEIGHT_STATISTIC]);
    say("training %zu weights (%zu numbers)%s%s", counts[WEFT_WEIGHT_TRAINED], numbers,
        counts[WEFT_WEIGHT_FROZEN] ? frozen : "", counts[WEFT_WEIGHT_STATISTIC] ? statistics : "");
    return WEFT_OK;
}

/* ---- --dry-run ---- */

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

static json_t *text_or_null(const char *text) {
    return text ? json_text(text) : json_null();
}

static json_t *weight_json(const WeftWeight *weight) {
    return json_pack("{so so so so so so ss so sb}", "name", json_text(weight->name), "label",
                     json_text(weight->label), "consumer", text_or_null(weight->consumer), "untied_from",
                     text_or_null(weight->untied_from), "tied_to", text_or_null(weight->tied_to), "shape",
                     json_shape(&weight->shape), "state", roles[weight->role], "reason",
                     json_text(weight->reason), "guessed", weight->is_guess);
}

static void print_weight(const WeftWeight *weight, int width) {
    printf("%-*s  %-24s %10s  %-17s  %s%s", width, name_label(weight->label).text,
           tensor_label(weight->type, &weight->shape).text,
           size_label(elements_of(weight) * weft_type_size(weight->type)).text, roles[weight->role],
           weight->is_guess ? "a guess: " : "", name_label(weight->reason).text);
    if (weight->untied_from)
        printf("; parted from '%s'", name_label(weight->untied_from).text);
    if (!same_text(weight->name, weight->label))
        printf("; stored as '%s'", name_label(weight->name).text);
    printf("\n");
}

void print_weights(Session *session) {
    enum { WIDEST = 60 };
    json_t *list = json_array();
    int width = (int)strlen("weight");
    const WeftWeight *weight;
    for (size_t i = 0; (weight = weft_program_weight(session->program, i)); i++) {
        json_array_append_new(list, weight_json(weight));
        if (weight->role != WEFT_WEIGHT_CONSTANT)
            width = MAX(width, (int)MIN(strlen(name_label(weight->label).text), WIDEST));
    }
    json_object_set_new(session->json, "weights", list);
    if (!wants_json)
        printf("%-*s  %-24s %10s  %-17s  %s\n", width, "weight", "type", "size", "state", "reason");
    /* A model may have hundreds of plain constants, so they come last. */
    for (int pass = 0; pass < 2 && !wants_json; pass++)
        for (size_t i = 0; (weight = weft_program_weight(session->program, i)); i++)
            if ((weight->role == WEFT_WEIGHT_CONSTANT) == pass)
                print_weight(weight, width);
    report_memory(session);
}
