#include "model/recipe.h"
#include <weft/train.h>

static const char *optimizer_name(size_t index) {
    static const char *const names[] = {"adamw", "sgd",     "adam",    "adamax",
                                        "lamb",  "adagrad", "rmsprop", "adadelta"};
    return index < G_N_ELEMENTS(names) ? names[index] : NULL;
}

const Setting settings[SETTING_COUNT] = {
    {"input", "Data", "an .npz, a folder, or NAME=FILE", FOR_BOTH, TAKES_FILES},
    {"dim", "Free dimensions", "NAME=N; otherwise 1", FOR_RUNNING, TAKES_WORDS},
    {"threads", "Threads", "one for each core"},
    {"memory-limit", "Memory limit", "none; or a size such as 512M"},
    {"replicas", "Replicas", "1"},
    {"seconds", "Seconds to repeat for", "0.5", FOR_RUNNING},
    {"loss", "Loss", "built in, or a tensor of the model", FOR_TRAINING, TAKES_WORD, weft_loss_name},
    {"target", "Target", "the labels for a built-in loss", FOR_TRAINING, TAKES_FILE},
    {"optimizer", "Optimizer", "adamw", FOR_TRAINING, TAKES_WORD, optimizer_name},
    {"lr", "Learning rate", "the optimizer's usual", FOR_TRAINING},
    {"batch", "Batch", "32", FOR_TRAINING},
    {"epochs", "Epochs", "1", FOR_TRAINING},
    {"steps", "Steps", "in place of epochs", FOR_TRAINING},
    {"save", "Save as", "not saved", FOR_TRAINING, TAKES_NEW_FILE},
    {"operators", "Custom operators", "shared libraries that you trust", FOR_BOTH, TAKES_FILES},
    {"flags", "More flags", "any others of the command", FOR_BOTH, TAKES_WORDS},
};

void recipe_clear(Recipe *recipe) {
    for (SettingId id = 0; id < SETTING_COUNT; id++)
        recipe_set(recipe, id, NULL);
}

void recipe_copy(Recipe *to, const Recipe *from) {
    to->trains = from->trains;
    for (SettingId id = 0; id < SETTING_COUNT; id++)
        recipe_set(to, id, from->values[id]);
}

void recipe_set(Recipe *recipe, SettingId id, const char *value) {
    g_autofree char *copy = g_strdup(value ? value : "");
    g_free(recipe->values[id]);
    recipe->values[id] = *g_strstrip(copy) ? g_steal_pointer(&copy) : NULL;
}

static char *quoted(const char *word) {
    bool is_plain = *word && !word[strspn(word, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-+=/.,:@%")];
    return is_plain ? g_strdup(word) : g_shell_quote(word);
}

void recipe_append(Recipe *recipe, SettingId id, const char *word) {
    g_autofree char *last = quoted(word);
    g_autofree char *all = g_strjoin(" ", recipe->values[id] ? recipe->values[id] : "", last, NULL);
    recipe_set(recipe, id, all);
}

bool recipe_uses(const Recipe *recipe, SettingId id) {
    return settings[id].use != (recipe->trains ? FOR_RUNNING : FOR_TRAINING);
}

GStrv setting_words(SettingId id, const char *value, GError **error) {
    bool is_list = settings[id].takes == TAKES_WORDS ||
                   (settings[id].takes == TAKES_FILES && !g_file_test(value, G_FILE_TEST_EXISTS));
    GStrv words = is_list ? NULL : g_strdupv((char *[]){(char *)value, NULL});
    if (is_list && !g_shell_parse_argv(value, NULL, &words, error))
        g_prefix_error(error, "%s: ", settings[id].title);
    return words;
}

static bool add_setting(GStrvBuilder *command, SettingId id, const char *value, GError **error) {
    g_auto(GStrv) words = setting_words(id, value, error);
    if (!words)
        return false;
    g_autofree char *flag = g_strconcat("--", settings[id].flag, NULL);
    for (char **word = words; *word; word++) {
        if (id != SETTING_FLAGS)
            g_strv_builder_add(command, flag);
        g_strv_builder_add(command, *word);
    }
    return true;
}

/* `bench` rather than `run`, since it needs no data, and its later runs show the model warmed up. */
GStrv recipe_command(const Recipe *recipe, const char *model, bool debugs, GError **error) {
    g_autoptr(GStrvBuilder) command = g_strv_builder_new();
    g_strv_builder_add_many(command, "weft", recipe->trains ? "train" : "bench", model, NULL);
    for (SettingId id = 0; id < SETTING_COUNT; id++) {
        const char *value = recipe->values[id];
        if (id == SETTING_SECONDS && !value)
            value = debugs ? "0" : settings[id].hint;
        if (value && recipe_uses(recipe, id) && !add_setting(command, id, value, error))
            return NULL;
    }
    if (recipe->trains)
        g_strv_builder_add(command, "--gradient-norm");
    if (debugs)
        g_strv_builder_add(command, "--debug");
    return g_strv_builder_end(command);
}

GStrv recipe_tensors_command(const Recipe *recipe, const char *model, const char *const words[],
                             GError **error) {
    static const SettingId running[] = {SETTING_INPUT,     SETTING_THREADS, SETTING_DIM,  SETTING_REPLICAS,
                                        SETTING_OPERATORS, SETTING_FLAGS,   SETTING_COUNT},
                           training[] = {SETTING_INPUT,  SETTING_THREADS,   SETTING_LOSS,
                                         SETTING_TARGET, SETTING_OPERATORS, SETTING_COUNT};
    g_autoptr(GStrvBuilder) command = g_strv_builder_new();
    g_strv_builder_add_many(command, "weft", "tensors", model, NULL);
    for (const SettingId *id = recipe->trains ? training : running; *id != SETTING_COUNT; id++)
        if (recipe->values[*id] && !add_setting(command, *id, recipe->values[*id], error))
            return NULL;
    const char *batch = recipe->values[SETTING_BATCH];
    if (recipe->trains && recipe->values[SETTING_INPUT])
        g_strv_builder_add_many(command, "--samples", batch ? batch : settings[SETTING_BATCH].hint, NULL);
    g_strv_builder_addv(command, (const char **)words);
    return g_strv_builder_end(command);
}

GStrv recipe_plan_command(const Recipe *recipe, const char *model, GError **error) {
    g_autoptr(GStrvBuilder) command = g_strv_builder_new();
    g_strv_builder_add_many(command, "weft", recipe->trains ? "train" : "plan", model, NULL);
    for (SettingId id = 0; id < SETTING_COUNT; id++)
        if (recipe->values[id] && recipe_uses(recipe, id) && id != SETTING_SECONDS &&
            !add_setting(command, id, recipe->values[id], error))
            return NULL;
    if (recipe->trains)
        g_strv_builder_add_many(command, "--gradient-norm", "--dry-run", NULL);
    return g_strv_builder_end(command);
}

char *command_line_of(GStrv words) {
    g_autoptr(GString) line = g_string_new(NULL);
    for (char **word = words; *word; word++) {
        g_autofree char *text = quoted(*word);
        g_string_append_printf(line, word == words ? "%s" : " %s", text);
    }
    return g_utf8_make_valid(line->str, -1);
}

char *path_beside_program(const char *relative) {
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *folder = g_path_get_dirname(program ? program : ".");
    return g_build_filename(folder, relative, NULL);
}
