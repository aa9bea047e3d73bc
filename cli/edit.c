/* weft edit: a published model becomes one for another task. */
#include "commands.h"
#include "images/images.h"
#include "job/data/metadata.h"
#include "job/images/recipe.h"

static const char *output, *pooling, *mask, *labels, *adapter;
static Texts cuts, metadata;
static int64_t classes, seed;

static const char *const poolings[] = {
    [WEFT_POOL_NONE] = "none", [WEFT_POOL_FIRST] = "first", [WEFT_POOL_MEAN] = "mean"};

/* A name on each line that is not blank, without the spaces around it. */
static WeftStatus split_labels(char *text, size_t size, Arena *arena, Names *names, WeftError *error) {
    AUTO_FREE char *valid = valid_utf8(text);
    if (strlen(text) != size || !same_text(valid, text))
        return error_set(error, WEFT_INVALID, "%s is not UTF-8 text", labels);
    text += strncmp(text, "\uFEFF", 3) == 0 ? 3 : 0;
    for (char *line; (line = strsep(&text, "\r\n"));) {
        line += strspn(line, " \t");
        int length = (int)strlen(line);
        while (length && strchr(" \t", line[length - 1]))
            length--;
        if (length && !names_add(arena, names, "%.*s", length, line))
            return arena_error(arena, error);
    }
    return WEFT_OK;
}

static WeftStatus read_labels(Arena *arena, Names *names, WeftError *error) {
    if (is_folder(labels))
        return list_class_folders(labels, arena, names, error);
    Bytes *bytes;
    TRY(error_context(error, bytes_open(labels, &bytes, error), "%s", labels));
    size_t size = bytes_size(bytes);
    AUTO_FREE char *text = allocate(size + 1, 1);
    WeftStatus status = bytes_read(bytes, 0, size, text, error);
    bytes_free(bytes);
    return status == WEFT_OK ? split_labels(text, size, arena, names, error) : status;
}

static WeftStatus check_flags(const Names *names, WeftError *error) {
    const char *fault = !output                                  ? "name the new model with -o OUT.onnx"
                        : labels && !names->count                ? "--labels names no class"
                        : same_text(pooling, "none") && !classes ? "--head none needs --classes N"
                        : mask && !pooling                       ? "--mask needs --head mean"
                        : seed && !classes                       ? "--seed needs --classes N"
                                                                 : NULL;
    return fault ? error_set(error, WEFT_INVALID, "%s", fault) : WEFT_OK;
}

/* Has `*model` give way to `*changed`, if the edit has made one. */
static WeftStatus replace(WeftModel **model, WeftStatus status, WeftModel *const *changed) {
    if (status == WEFT_OK) {
        weft_model_free(*model);
        *model = *changed;
    }
    return status;
}

static WeftStatus change_head(const WeftModel *model, WeftModel **out, WeftError *error) {
    if (!pooling)
        return weft_model_renew_head(model, classes, (uint64_t)seed, out, error);
    for (WeftPooling kind = 0; kind < COUNT(poolings); kind++)
        if (same_text(pooling, poolings[kind]))
            return weft_model_add_head(model, &(WeftHead){kind, mask, classes, (uint64_t)seed}, out, error);
    return error_set(error, WEFT_INVALID, "--head takes mean, first or none, not '%s'", pooling);
}

static WeftStatus set_entry(const WeftModel *model, const char *setting, WeftModel **out, WeftError *error) {
    const char *equals = strchr(setting, '=');
    if (!equals || equals == setting)
        return error_set(error, WEFT_INVALID, "--metadata takes KEY=VALUE, not '%s'", setting);
    AUTO_FREE char *key = format_text("%.*s", (int)(equals - setting), setting);
    return weft_model_set_metadata(model, key, equals[1] ? equals + 1 : NULL, out, error);
}

/* The new model may lie elsewhere, so it takes along what a file beside the old one says. */
static WeftStatus describe_images(WeftModel **model, WeftError *error) {
    SCOPED_ARENA(scratch);
    WeftImageOptions options;
    const char *file;
    TRY(image_options_from_flags(&options, error));
    if (image_flag_was_given())
        return settle_recipe(model, NULL, &options, WEFT_FOR_TRAINING, said_notes, error);
    TRY(find_beside_model(*model, PROCESSOR_FILE, &scratch, &file, error));
    WeftError fault;
    if (file && find_image_port(*model, NULL, &(const WeftPort *){NULL}, NULL) == WEFT_OK &&
        settle_recipe(model, NULL, &options, WEFT_FOR_RUNNING, said_notes, &fault) != WEFT_OK)
        say("note: %s", fault.message);
    return WEFT_OK;
}

static WeftStatus apply_edits(WeftModel **model, const Names *names, WeftError *error) {
    WeftModel *changed = NULL;
    if (adapter)
        TRY(replace(model, with_adapter(*model, adapter, &changed, error), &changed));
    if (cuts.count)
        TRY(replace(model,
                    weft_model_cut(*model, (const char *const *)cuts.items, cuts.count, &changed, error),
                    &changed));
    if (classes || pooling)
        TRY(replace(model, change_head(*model, &changed, error), &changed));
    if (cuts.count || classes || pooling || labels) /* the old names are those of other outputs */
        TRY(store_classes(names, &(WeftData){0}, model, error));
    TRY(describe_images(model, error));
    for (size_t i = 0; i < metadata.count; i++)
        TRY(replace(model, set_entry(*model, metadata.items[i], &changed, error), &changed));
    return WEFT_OK;
}

static void describe(const WeftModel *model) {
    const WeftModelSummary *summary = weft_model_summary(model);
    const WeftPort *port;
    printf("%s: %zu nodes, %s of weights\n", name_label(output).text, summary->n_nodes,
           size_label(summary->initializer_bytes).text);
    for (size_t i = 0; (port = weft_model_output(model, i)); i++)
        printf("  output %s  %s\n", name_label(port->name).text, port_label(port).text);
}

static WeftStatus edit(const Texts *operands, WeftError *error) {
    SCOPED_ARENA(scratch);
    Names names = {0};
    WeftModel *model;
    if (labels)
        TRY(read_labels(&scratch, &names, error));
    TRY(check_flags(&names, error));
    TRY(open_model(operands->items[0], &model, error));
    WeftStatus status = error_context(error, apply_edits(&model, &names, error), "%s", operands->items[0]);
    if (status == WEFT_OK)
        status = weft_model_save(model, output, error);
    WeftModel *merged = NULL;
    if (status == WEFT_OK) /* saving has merged the adapters, so the file has fewer nodes */
        describe(adapter && weft_model_load(output, &merged, &(WeftError){0}) == WEFT_OK ? merged : model);
    weft_model_free(merged);
    weft_model_free(model);
    return status;
}

const Command edit_command = {
    .name = "edit",
    .operands = "MODEL",
    .summary = "Cut a model, renew or add its head, or describe its classes and images",
    .examples = "  weft edit resnet18.onnx --classes 5 -o five.onnx\n"
                "  weft edit minilm.onnx --head mean --classes 4 --labels topics.txt -o topics.onnx\n"
                "  weft edit resnet18.onnx --cut pooled -o features.onnx\n",
    .flags =
        (const Flag[]){
            {"output", FLAG_MODEL, &output, "OUT.onnx", "the new model; it may be MODEL itself", 'o'},
            {"adapter", FLAG_TEXT, &adapter, "FOLDER",
             "before all else, merge these LoRA adapters into the model"},
            {"cut", FLAG_LIST, &cuts, "TENSOR",
             "first make this an output, in place of the old ones; repeatable"},
            {"classes", FLAG_COUNT, &classes, "N", "give the last linear layer N fresh outputs"},
            {"head", FLAG_TEXT, &pooling, "mean|first|none",
             "instead pool the first output so; --classes then adds a linear layer"},
            {"mask", FLAG_TEXT, &mask, "TENSOR",
             "the tokens that the mean takes (default: the input named like a mask)"},
            {"seed", FLAG_NATURAL, &seed, "N", "for the fresh weights (default: 0)"},
            {"labels", FLAG_TEXT, &labels, "PATH",
             "name the classes: a file with one to a line, or a folder's subfolders"},
            {"metadata", FLAG_LIST, &metadata, "KEY=VALUE",
             "set an entry, or with no value remove it; repeatable"},
            {0},
        },
    .groups = {&image_flags, &operator_flags},
    .run = edit,
};
