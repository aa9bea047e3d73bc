/* The best classes of each image, by name. */
#include "frame/report.h"
#include "images/images.h"
#include "job/predict/scores.h"

#include <math.h>
#include <stdlib.h>

static json_t *best_classes(const WeftTensor *output, const Classifier *classifier, size_t wanted) {
    size_t count;
    AUTO_FREE double *scores = numbers_of(output, &count);
    count /= (size_t)MAX(output->shape.rank > 0 ? output->shape.dims[0] : 1, 1); /* a fixed batch repeats */
    if (output->shape.rank == 1 && classifier->names.count != 2 && !classifier->is_independent)
        count = weft_tensor_elements(output); /* the model has dropped its batch of one */
    AUTO_FREE double *shares = allocate(count_classes(count), sizeof *shares);
    to_probabilities(classifier, scores, count, shares);
    count = count_classes(count);
    json_t *best = json_array();
    while (json_array_size(best) < MIN(wanted, count)) {
        size_t top = 0;
        for (size_t i = 1; i < count; i++)
            top = shares[i] > shares[top] || shares[top] < 0 ? i : top;
        AUTO_FREE char *name = top < classifier->names.count ? format_text("%s", classifier->names.items[top])
                                                             : format_text("class %zu", top);
        json_array_append_new(best, json_pack("{so sI so}", "class", json_text(name), "index",
                                              (json_int_t)top, "probability", json_number(shares[top])));
        shares[top] = -1;
    }
    return best;
}

static void print_best(const char *path, json_t *best) {
    puts(name_label(path).text);
    for (size_t i = 0; i < json_array_size(best); i++) {
        json_t *entry = json_array_get(best, i), *probability = json_object_get(entry, "probability");
        printf("  %6.2f%%  %s\n", json_is_real(probability) ? 100 * json_real_value(probability) : NAN,
               name_label(json_string_value(json_object_get(entry, "class"))).text);
    }
}

/* Lists the images of every --input that feeds what the first of them does. That one is left as the first
 * input, for each image to take its place. */
static WeftStatus gather_images(Session *session, Arena *arena, ImageInput *first, Listing *listing,
                                WeftError *error) {
    AUTO_TEXTS inputs = session->inputs;
    session->inputs = (Texts){0};
    texts_add(&session->inputs, "%s", "");
    for (size_t i = 0; i < inputs.count; i++) {
        ImageInput input;
        if (!is_image_input(session->model, inputs.items[i], &input) ||
            (listing->paths.count && input.name != first->name)) {
            texts_add(&session->inputs, "%s", inputs.items[i]);
            continue;
        }
        first->name = input.name;
        listing->n_others = 0;
        TRY(list_images(input.path, arena, listing, error));
        note_others(input.path, listing->n_others, said_notes);
    }
    return WEFT_OK;
}

WeftStatus classify_images(Session *session, size_t count, WeftError *error) {
    SCOPED_ARENA(scratch);
    Classifier classifier;
    ImageInput input = {0};
    Listing listing = {0};
    TRY(classifier_of(session->model, &scratch, &classifier, error));
    TRY(gather_images(session, &scratch, &input, &listing, error));
    json_t *images = json_array();
    json_object_set_new(session->json, "images", images);
    EACH (path, listing.paths) {
        free(session->inputs.items[0]);
        session->inputs.items[0] =
            format_text("%s%s%s", input.name ? input.name : "", input.name ? "=" : "", *path);
        TRY(session_feed(session, FEED_FILES, error));
        if (path == listing.paths.items)
            TRY(session_start(session, error));
        TRY(session_run(session, error));
        const char *output = weft_program_output_name(session->program, 0);
        json_t *best = best_classes(weft_request_output(session->request, output), &classifier, count);
        if (!wants_json)
            print_best(*path, best);
        json_array_append_new(images, json_pack("{so so}", "path", json_text(*path), "top", best));
    }
    return WEFT_OK;
}
