/* Adapters, and the texts that language models learn from. */
#include "commands.h"
#include "frame/overwrites.h"
#include "train/training.h"

#include <weft/peft.h>

/* ---- --adapter ---- */

static const char *adapter;

WeftStatus with_adapter(const WeftModel *model, const char *folder, WeftModel **out, WeftError *error) {
    AUTO_FREE char *config = format_text("%s/" WEFT_ADAPTER_CONFIG, folder);
    AUTO_FREE char *weights = format_text("%s/" WEFT_ADAPTER_WEIGHTS, folder);
    TRY(spare_file(config, error));
    TRY(spare_file(weights, error));
    return weft_model_load_adapter(model, folder, out, error);
}

static WeftStatus load_adapter(Session *session, WeftError *error) {
    if (!adapter || weft_model_adapter(session->model, 0)) /* a session may be configured again */
        return WEFT_OK;
    WeftModel *adapted;
    TRY(with_adapter(session->model, adapter, &adapted, error));
    weft_model_free(session->model);
    session->model = adapted;
    return WEFT_OK;
}

const FlagGroup adapter_flags = {
    "Adapters",
    (const Flag[]){
        {"adapter", FLAG_TEXT, &adapter, "FOLDER", "add these LoRA adapters, in PEFT's format, to the model"},
        {0},
    },
    .configure = load_adapter,
};

/* ---- --lora ---- */

static int64_t rank;
static double alpha;
static Texts layers;
static const char *save_adapter;

const FlagGroup lora_flags = {
    "Training adapters",
    (const Flag[]){
        {"lora", FLAG_COUNT, &rank, "R", "train only fresh adapters of this rank, on the linear layers"},
        {"lora-alpha", FLAG_NUMBER, &alpha, "X", "scale them by X / R (default: 8)"},
        {"lora-layers", FLAG_LIST, &layers, "GLOB",
         "the modules that get one, such as q_proj (default: all but the output layer); repeatable"},
        {"save-adapter", FLAG_TEXT, &save_adapter, "FOLDER", "write the adapters alone, in PEFT's format"},
        {0},
    },
};

WeftStatus describe_adapters(WeftTrainingSpec *spec, WeftError *error) {
    if (!rank && (flag_was_given("lora-alpha") || layers.count))
        return error_set(error, WEFT_INVALID, "--lora-alpha and --lora-layers need --lora");
    if (rank && adapter)
        return error_set(error, WEFT_INVALID,
                         "give --lora to start adapters, or --adapter to go on training some; not both");
    if (flag_was_given("lora-alpha") && alpha == 0)
        return error_set(error, WEFT_INVALID, "--lora-alpha must be above 0");
    if (spec->keeps_best && adapter && save_adapter && is_same_folder(adapter, save_adapter))
        return error_set(
            error, WEFT_INVALID,
            "the best adapter is saved while the job runs, so it cannot replace the one that is trained");
    spec->lora = (WeftLora){rank, alpha, texts_of(&layers), layers.count, spec->seed};
    spec->save_adapter = save_adapter;
    return WEFT_OK;
}

/* ---- Texts ---- */

static int64_t sequence;
static const char *prompt, *answer;

static WeftStatus configure_texts(Session *session, WeftError *error) {
    session->data.text = (WeftTextOptions){(size_t)sequence, prompt, answer};
    return WEFT_OK;
}

const FlagGroup language_flags = {
    "Text files and tables, for --loss " WEFT_NEXT_TOKEN,
    (const Flag[]){
        {"sequence", FLAG_COUNT, &sequence, "L",
         "tokens in a sample of a text (default: 128), or the most in a row (default: 512)"},
        {"prompt-column", FLAG_TEXT, &prompt, "NAME", "what the model reads first (default: prompt)"},
        {"answer-column", FLAG_TEXT, &answer, "NAME", "what it learns to go on with (default: answer)"},
        {0},
    },
    .configure = configure_texts,
};
