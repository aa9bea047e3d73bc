#include "frame/overwrites.h"

#include "frame/flags.h"
#include "job/images/files.h"
#include <fnmatch.h>
#include <fts.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>
#include <weft/file.h>

enum { MOST_LINKS = 40 }; /* as in Linux */

static bool is_same_inode(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

bool is_same_folder(const char *one, const char *other) {
    struct stat a, b;
    return stat(one, &a) == 0 && stat(other, &b) == 0 && is_same_inode(&a, &b);
}

static bool stat_folder(const char *path, struct stat *out) {
    AUTO_FREE char *folder = format_text("%.*s.", (int)(basename(path) - path), path);
    return stat(folder, out) == 0;
}

/* Where a chain of symbolic links ends, even if nothing is there. */
static char *end_of_links(const char *path) {
    char *end = format_text("%s", path), target[PATH_MAX];
    ssize_t length;
    for (int i = 0; i < MOST_LINKS && (length = readlink(end, target, sizeof target)) > 0; i++) {
        AUTO_FREE char *link = end;
        int folder = *target == '/' ? 0 : (int)(basename(link) - link);
        end = format_text("%.*s%.*s", folder, link, (int)length, target);
    }
    return end;
}

/* A file that is yet to be made is known by its folder and its name. */
static bool is_same_file(const char *output, const char *other) {
    struct stat a, b;
    if (stat(output, &a) == 0)
        return S_ISREG(a.st_mode) && stat(other, &b) == 0 && is_same_inode(&a, &b);
    AUTO_FREE char *one = end_of_links(output), *two = end_of_links(other);
    return same_text(basename(one), basename(two)) && stat_folder(one, &a) && stat_folder(two, &b) &&
           is_same_inode(&a, &b);
}

/* ---- What is written ---- */

/* The --output of `weft run` may be a folder, so its kind does not say it. */
static bool is_output(const Flag *flag) {
    return flag->kind == FLAG_OUTPUT || flag->kind == FLAG_MODEL || same_text(flag->name, "output");
}

typedef struct {
    const Flag **flags;
    Texts paths;
} Outputs;

static void add_output(Outputs *outputs, const Flag *flag, const char *path) {
    outputs->flags = reallocate(outputs->flags, outputs->paths.count + 1, sizeof(const Flag *));
    outputs->flags[outputs->paths.count] = flag;
    texts_add(&outputs->paths, "%s", path);
}

static void add_folder_of_outputs(Outputs *outputs, const Flag *flag, const char *folder) {
    for (size_t i = 0;; i++) {
        AUTO_FREE char *path = format_text("%s/output_%zu.pb", folder, i);
        if (stat(path, &(struct stat){0}) != 0)
            return;
        add_output(outputs, flag, path);
    }
}

static Outputs list_outputs(void) {
    const GivenFlags *given = given_flags();
    Outputs outputs = {0};
    for (size_t i = 0; i < given->arguments.count; i++) {
        const char *path = given->arguments.items[i];
        if (is_output(given->flags[i]) && is_folder(path))
            add_folder_of_outputs(&outputs, given->flags[i], path);
        else if (is_output(given->flags[i]))
            add_output(&outputs, given->flags[i], path);
    }
    return outputs;
}

static void outputs_free(Outputs *outputs) {
    free_at(&outputs->flags);
    texts_free(&outputs->paths);
}

#define AUTO_OUTPUTS __attribute__((cleanup(outputs_free))) Outputs

/* ---- What is read ---- */

static bool is_input(const Flag *flag) {
    return has_ending(flag->name, "input") || has_ending(flag->name, "target") ||
           same_text(flag->name, "labels") || same_text(flag->name, "results") ||
           same_text(flag->name, "tokenizer") || same_text(flag->name, "baseline") ||
           same_text(flag->name, "against") || same_text(flag->name, "operators");
}

static bool is_sample(const char *path) {
    return is_image_file(path) || fnmatch("input_*.pb", basename(path), 0) == 0;
}

static bool is_part_of_a_case(const char *name) {
    return has_ending(name, ".onnx") || has_ending(name, ".pb") || has_ending(name, "data");
}

/* Follows links, as those who read the folder do. */
static bool folder_holds(const char *folder, bool (*is_read)(const char *path), const char *output) {
    struct stat wanted;
    if (!is_folder(folder) || stat(output, &wanted) != 0 || !S_ISREG(wanted.st_mode))
        return false;
    FTS *walk = fts_open((char *[]){(char *)folder, NULL}, FTS_LOGICAL, NULL);
    const FTSENT *entry = NULL;
    while (walk && (entry = fts_read(walk)))
        if (entry->fts_info == FTS_F && is_same_inode(entry->fts_statp, &wanted) && is_read(entry->fts_path))
            break;
    if (walk)
        fts_close(walk);
    return entry != NULL;
}

/* Data may be given as NAME=FILE or as FILE.npz:KEY, and each part may contain those marks itself. */
static bool argument_reads(const char *argument, const char *output) {
    for (const char *path = argument; path; path = strchr(path, '=') ? strchr(path, '=') + 1 : NULL) {
        if (is_same_file(output, path) || folder_holds(path, is_sample, output))
            return true;
        for (const char *colon = strchr(path, ':'); colon; colon = strchr(colon + 1, ':')) {
            AUTO_FREE char *archive = format_text("%.*s", (int)(colon - path), path);
            if (is_same_file(output, archive))
                return true;
        }
    }
    return false;
}

/* ---- Checks ---- */

static WeftStatus check_output(const Flag *flag, const char *path, const Texts *operands, WeftError *error) {
    for (size_t i = 0; i < operands->count && flag->kind != FLAG_MODEL; i++)
        if (is_same_file(path, operands->items[i]))
            return error_set(error, WEFT_INVALID, "--%s would overwrite %s", flag->name, operands->items[i]);
    for (size_t i = 0; i < operands->count; i++)
        if (folder_holds(operands->items[i], is_part_of_a_case, path))
            return error_set(error, WEFT_INVALID, "--%s would overwrite %s, a file of %s", flag->name, path,
                             operands->items[i]);
    const GivenFlags *given = given_flags();
    for (size_t i = 0; i < given->arguments.count; i++) {
        const Flag *other = given->flags[i];
        const char *argument = given->arguments.items[i];
        if (other != flag && (is_output(other) ? is_same_file(path, argument)
                                               : is_input(other) && argument_reads(argument, path)))
            return error_set(error, WEFT_INVALID, "--%s would overwrite %s, the file of --%s", flag->name,
                             path, other->name);
    }
    return WEFT_OK;
}

WeftStatus check_overwrites(const Texts *operands, WeftError *error) {
    AUTO_OUTPUTS outputs = list_outputs();
    for (size_t i = 0; i < outputs.paths.count; i++)
        TRY(check_output(outputs.flags[i], outputs.paths.items[i], operands, error));
    return WEFT_OK;
}

WeftStatus spare_model(const WeftModel *model, const char *path, WeftError *error) {
    AUTO_OUTPUTS outputs = list_outputs();
    for (size_t i = 0; i < outputs.paths.count; i++)
        if (weft_model_reads_file(model, outputs.paths.items[i]) &&
            !is_same_file(outputs.paths.items[i], path))
            return error_set(error, WEFT_INVALID, "--%s would overwrite %s, which holds the weights of %s",
                             outputs.flags[i]->name, outputs.paths.items[i], path);
    return WEFT_OK;
}

WeftStatus spare_file(const char *path, WeftError *error) {
    AUTO_OUTPUTS outputs = list_outputs();
    for (size_t i = 0; i < outputs.paths.count; i++)
        if (is_same_file(outputs.paths.items[i], path))
            return error_set(error, WEFT_INVALID, "--%s would overwrite %s, which this command reads",
                             outputs.flags[i]->name, path);
    return WEFT_OK;
}
