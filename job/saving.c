/* What a training job leaves behind: a model, or a language model's whole folder, and adapters alone.
 * Only rank 0 touches files. */
#include "job/saving.h"

#include "job/data/bytes.h"
#include "job/data/metadata.h"
#include "job/training.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>
#include <weft/file.h>
#include <weft/peft.h>

/* What a language model's folder holds beside it. */
static const char *const companions[] = {
    "tokenizer.json",        "genai_config.json",       "config.json",         "generation_config.json",
    "tokenizer_config.json", "special_tokens_map.json", "chat_template.jinja",
};

/* `*out` is NULL if the model has no such file. */
static WeftStatus find_companion(const WeftModel *model, const char *tokenizer, size_t index, Arena *arena,
                                 const char **out, WeftError *error) {
    *out = index == 0 ? tokenizer : NULL;
    return *out ? WEFT_OK : find_beside_model(model, companions[index], arena, out, error);
}

/* ---- Before the job ---- */

static const char *without_slashes(Arena *arena, const char *folder) {
    size_t length = strlen(folder);
    while (length > 1 && folder[length - 1] == '/')
        length--;
    return arena_printf(arena, "%.*s", (int)length, folder);
}

/* Gives the path of `name` in a folder that may be yet to be made, if it could be written. */
static WeftStatus file_in_folder(WeftTraining *job, const char **folder, const char *name, const char **out,
                                 WeftError *error) {
    if (!(*folder = without_slashes(&job->arena, *folder)) ||
        !(*out = arena_printf(&job->arena, "%s/%s", *folder, name)))
        return arena_error(&job->arena, error);
    if (!is_first_rank(job))
        return WEFT_OK;
    if (!is_folder(*folder) && access(*folder, F_OK) == 0)
        return error_set(error, WEFT_INVALID, "%s is a file, and not a folder", *folder);
    return weft_file_check(is_folder(*folder) ? *out : *folder, error);
}

WeftStatus saving_choose(WeftTraining *job, WeftError *error) {
    WeftTrainingSpec *spec = &job->spec;
    const char *save = spec->save, *weights = NULL;
    if (spec->save_adapter)
        TRY(file_in_folder(job, &spec->save_adapter, WEFT_ADAPTER_WEIGHTS, &weights, error));
    job->saves_only_adapter = weights && !save;
    spec->save = save ? save : weights;
    if (!save)
        return WEFT_OK;
    if (predicts_tokens(&job->spec.job) &&
        (is_folder(save) || (access(save, F_OK) != 0 && !has_ending(save, ".onnx")))) {
        job->model_folder = save;
        return file_in_folder(job, &job->model_folder, MODEL_FILE, &spec->save, error);
    }
    return is_first_rank(job) ? weft_file_check(save, error) : WEFT_OK;
}

static bool is_adapter(const WeftModel *model, const char *name) {
    const WeftAdapter *adapter;
    for (size_t i = 0; (adapter = weft_model_adapter(model, i)); i++)
        if (same_text(name, adapter->down_name) || same_text(name, adapter->up_name))
            return true;
    return false;
}

WeftStatus check_companions(const WeftModel *model, const char *tokenizer, const char *folder,
                            WeftError *error) {
    SCOPED_ARENA(scratch);
    const char *earlier = arena_printf(&scratch, "%s/" MODEL_FILE, folder);
    for (size_t i = 0; i < COUNT(companions); i++) {
        const char *from, *to = arena_printf(&scratch, "%s/%s", folder, companions[i]);
        if (!earlier || !to)
            return arena_error(&scratch, error);
        TRY(find_companion(model, tokenizer, i, &scratch, &from, error));
        if (access(to, F_OK) == 0 && !(from && access(earlier, F_OK) == 0))
            return error_set(error, WEFT_INVALID, "%s belongs to something else: save into another folder",
                             to);
    }
    return WEFT_OK;
}

WeftStatus saving_check(const WeftTraining *job, WeftError *error) {
    const WeftModel *model = job->subject.model;
    const WeftWeight *weight;
    if (job->model_folder && is_first_rank(job))
        TRY(check_companions(model, job->spec.job.data.table.tokenizer, job->model_folder, error));
    if (!job->spec.save_adapter)
        return WEFT_OK;
    if (!weft_model_adapter(model, 0))
        return error_set(error, WEFT_INVALID, "there is no adapter to save: give --lora or --adapter");
    for (size_t i = 0; (weight = weft_program_weight(weft_trainer_program(job->subject.trainer), i)); i++)
        if ((weight->role == WEFT_WEIGHT_TRAINED || weight->role == WEFT_WEIGHT_STATISTIC) &&
            !is_adapter(model, weight->name))
            return error_set(error, WEFT_INVALID,
                             "'%s' trains too, and the adapter alone would lose that: save the model instead",
                             name_label(weight->label).text);
    return WEFT_OK;
}

WeftStatus saving_start(WeftTraining *job, WeftError *error) {
    const char *folders[] = {job->model_folder, job->spec.save_adapter};
    WeftStatus status = WEFT_OK;
    for (size_t i = 0; i < COUNT(folders) && is_first_rank(job) && status == WEFT_OK; i++)
        if (folders[i] && mkdir(folders[i], 0777) != 0 && errno != EEXIST)
            status = error_errno(error, "cannot make %s", folders[i]);
    return share_outcome(job, status, error);
}

/* ---- A language model's other files ---- */

static WeftStatus copy_contents(Bytes *from, FILE *to, WeftError *error) {
    char chunk[1 << 15];
    for (uint64_t at = 0; at < bytes_size(from); at += sizeof chunk) {
        size_t count = MIN(sizeof chunk, bytes_size(from) - at);
        TRY(bytes_read(from, at, count, chunk, error));
        fwrite(chunk, 1, count, to);
    }
    return bytes_check(from, error);
}

/* genai_config.json names the model's file. True if that had to change, and so it is written. */
static bool write_renaming(const char *from, FILE *to) {
    json_auto_t *config = has_ending(from, "genai_config.json") ? json_load_file(from, 0, NULL) : NULL;
    json_t *decoder = json_object_get(json_object_get(config, "model"), "decoder");
    const char *name = json_string_value(json_object_get(decoder, "filename"));
    return name && !same_text(name, MODEL_FILE) &&
           json_object_set_new(decoder, "filename", json_string(MODEL_FILE)) == 0 &&
           json_dumpf(config, to, JSON_INDENT(4)) == 0;
}

static WeftStatus copy_file(const char *from, const char *to, WeftError *error) {
    Bytes *source;
    WeftFile *file;
    TRY(error_context(error, bytes_open(from, &source, error), "%s", from));
    WeftStatus status = weft_file_create(to, &file, error);
    if (status == WEFT_OK) {
        FILE *stream = weft_file_stream(file);
        status = write_renaming(from, stream) ? WEFT_OK : copy_contents(source, stream, error);
        status = weft_file_close(file, status, error);
    }
    bytes_free(source);
    return status;
}

WeftStatus copy_companions(const WeftModel *model, const char *tokenizer, const char *folder,
                           WeftError *error) {
    for (size_t i = 0; i < COUNT(companions); i++) {
        SCOPED_ARENA(scratch);
        const char *from, *to = arena_printf(&scratch, "%s/%s", folder, companions[i]);
        if (!to)
            return arena_error(&scratch, error);
        TRY(find_companion(model, tokenizer, i, &scratch, &from, error));
        if (from)
            TRY(copy_file(from, to, error));
    }
    return WEFT_OK;
}

/* ---- Saving ---- */

/* A matrix that no gradient reaches is no variable, and is as it began. */
static WeftStatus read_half(const WeftTraining *job, Arena *arena, const char *name, int64_t count,
                            const float **numbers, WeftError *error) {
    const WeftWeight *weight;
    for (size_t i = 0; (weight = weft_program_weight(weft_trainer_program(job->subject.trainer), i)); i++) {
        if (weight->role != WEFT_WEIGHT_TRAINED || !same_text(weight->name, name))
            continue;
        float *now = ARENA_NEW(arena, float, (size_t)count);
        *numbers = now;
        return now ? weft_trainer_read(job->subject.trainer, name, now, (size_t)count * sizeof *now, error)
                   : arena_error(arena, error);
    }
    return WEFT_OK;
}

static WeftStatus save_adapter(const WeftTraining *job, WeftError *error) {
    SCOPED_ARENA(scratch);
    ARRAY(WeftAdapter) adapters = {0};
    const WeftAdapter *start;
    while ((start = weft_model_adapter(job->subject.model, adapters.count))) {
        WeftAdapter a = *start;
        TRY(read_half(job, &scratch, a.down_name, a.rank * a.inputs, &a.down, error));
        TRY(read_half(job, &scratch, a.up_name, a.rank * a.outputs, &a.up, error));
        if (!ARRAY_PUSH(&scratch, &adapters, a))
            return arena_error(&scratch, error);
    }
    return is_first_rank(job) ? weft_adapters_save(job->subject.model, adapters.items, adapters.count,
                                                   predicts_tokens(&job->spec.job) ? "CAUSAL_LM" : NULL,
                                                   job->spec.save_adapter, error)
                              : WEFT_OK;
}

WeftStatus save_model(WeftTraining *job, const char *path, WeftError *error) {
    return share_outcome(job, weft_trainer_save_model(job->subject.trainer, path, error), error);
}

WeftStatus save_all(WeftTraining *job, WeftError *error) {
    if (job->spec.save_adapter)
        TRY(share_outcome(job, save_adapter(job, error), error));
    if (!job->saves_only_adapter)
        TRY(save_model(job, job->spec.save, error));
    return share_outcome(job,
                         job->model_folder && is_first_rank(job)
                             ? copy_companions(job->subject.model, job->spec.job.data.table.tokenizer,
                                               job->model_folder, error)
                             : WEFT_OK,
                         error);
}
