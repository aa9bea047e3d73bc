/* How to run or train a model, and the weft command that does it. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef enum {
    SETTING_INPUT,
    SETTING_DIM,
    SETTING_THREADS,
    SETTING_MEMORY_LIMIT,
    SETTING_REPLICAS,
    SETTING_SECONDS,
    SETTING_LOSS,
    SETTING_TARGET,
    SETTING_OPTIMIZER,
    SETTING_LR,
    SETTING_BATCH,
    SETTING_EPOCHS,
    SETTING_STEPS,
    SETTING_SAVE,
    SETTING_OPERATORS,
    SETTING_FLAGS,
    SETTING_COUNT,
} SettingId;

typedef struct {
    const char *flag; /* weft's, and weft-gui's too */
    const char *title, *hint;
    enum { FOR_BOTH, FOR_RUNNING, FOR_TRAINING } use;
    enum { TAKES_WORD, TAKES_WORDS, TAKES_FILE, TAKES_FILES, TAKES_NEW_FILE } takes;
    const char *(*choice)(size_t index); /* some usual values, until NULL */
} Setting;

extern const Setting settings[SETTING_COUNT];

typedef struct {
    bool trains;
    char *values[SETTING_COUNT]; /* as typed; NULL leaves it to weft */
} Recipe;

void recipe_clear(Recipe *recipe);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Recipe, recipe_clear)

void recipe_copy(Recipe *to, const Recipe *from);
void recipe_set(Recipe *recipe, SettingId id, const char *value);

/* Adds one of several words, such as an input, with the quotes that it needs. */
void recipe_append(Recipe *recipe, SettingId id, const char *word);

bool recipe_uses(const Recipe *recipe, SettingId id);

/* The words that a value of that setting stands for. NULL if it has an open quote. */
GStrv setting_words(SettingId id, const char *value, GError **error);

/* From "weft" on. NULL if a setting has an open quote. */
GStrv recipe_command(const Recipe *recipe, const char *model, bool debugs, GError **error);

/* The `weft tensors` that computes what the recipe's run does. For training, on one batch and the file's
 * weights. */
GStrv recipe_tensors_command(const Recipe *recipe, const char *model, const char *const words[],
                             GError **error);

/* The command that plans the recipe's job, and does not run it. */
GStrv recipe_plan_command(const Recipe *recipe, const char *model, GError **error);

/* As one would type it in a shell. */
char *command_line_of(GStrv words);

/* The path of a file that lies at `relative` from this program's folder. */
char *path_beside_program(const char *relative);
