/* The best classes of each image, by name. */
#include "images/images.h"
#include "job/data/compare.h"

#include <math.h>
#include <stdlib.h>

/* Unless they already are: a model may end in a Softmax, in a LogSoftmax, or in neither. */
static void make_probabilities(double *scores, size_t count) {
    double least = INFINITY, most = -INFINITY, sum = 0;
    for (size_t i = 0; i < count; i++) {
        least = fmin(least, scores[i]);
        most = fmax(most, scores[i]);
        sum += scores[i];
    }
    if (least >= 0 && fabs(sum - 1) < 2e-3)
        return;
    sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += scores[i] = exp(scores[i] - most);
    for (size_t i = 0; i < count; i++)
        scores[i] /= sum;
}

static json_t *best_classes(const WeftTensor *output, const Texts *names, size_t wanted) {
    size_t count;
    AUTO_FREE double *scores = numbers_of(output, &count);
    count /= (size_t)MAX(output->shape.rank > 1 ? output->shape.dims[0] : 1, 1); /* a fixed batch repeats */
    make_probabilities(scores, count);
    json_t *best = json_array();
    while (json_array_size(best) < MIN(wanted, count)) {
        size_t top = 0;
        for (size_t i = 1; i < count; i++)
            top = scores[i] > scores[top] ? i : top;
        AUTO_FREE char *name =
            top < names->count ? format_text("%s", names->items[top]) : format_text("class %zu", top);
        json_array_append_new(best, json_pack("{so sI so}", "class", json_text(name), "index",
                                              (json_int_t)top, "probability", json_number(scores[top])));
        scores[top] = -1;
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

/* Lists the images of every --input that feeds what `first` does,
 * and leaves only `first` among the inputs. */
static WeftStatus gather_images(Session *session, const ImageInput *first, Texts *paths, WeftError *error) {
    Texts *inputs = &session->inputs;
    size_t kept = first->index + 1;
    TRY(list_images(first->path, paths, &(size_t){0}, error));
    WeftStatus status = WEFT_OK;
    for (size_t i = kept; i < inputs->count; i++) {
        ImageInput more;
        if (status == WEFT_OK && find_image_input(session->model, &(Texts){inputs->items + i, 1}, &more) &&
            more.name == first->name) {
            status = list_images(more.path, paths, &(size_t){0}, error);
            free(inputs->items[i]);
        } else {
            inputs->items[kept++] = inputs->items[i];
        }
    }
    inputs->count = kept;
    return status;
}

WeftStatus classify_images(Session *session, const ImageInput *input, size_t count, WeftError *error) {
    AUTO_TEXTS names = {0}, paths = {0};
    TRY(read_classes(session->model, &names, error));
    TRY(gather_images(session, input, &paths, error));
    json_t *images = json_array();
    json_object_set_new(session->json, "images", images);
    for (size_t i = 0; i < paths.count; i++) {
        char **argument = &session->inputs.items[input->index];
        free(*argument);
        *argument =
            format_text("%s%s%s", input->name ? input->name : "", input->name ? "=" : "", paths.items[i]);
        TRY(session_feed(session, FEED_FILES, error));
        if (i == 0)
            TRY(session_start(session, error));
        TRY(session_run(session, error));
        const char *output = weft_program_output_name(session->program, 0);
        json_t *best = best_classes(weft_request_output(session->request, output), &names, count);
        if (!wants_json)
            print_best(paths.items[i], best);
        json_array_append_new(images, json_pack("{so so}", "path", json_text(paths.items[i]), "top", best));
    }
    return WEFT_OK;
}
