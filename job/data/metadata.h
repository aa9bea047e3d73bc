/* What a model remembers of its data: entries of its metadata, each a JSON object with a version. */
#pragma once

#include "job/words.h"
#include <jansson.h>

/* `*out` is NULL if there is none. A version above `latest` is refused. */
WeftStatus read_entry(const WeftModel *model, const char *key, int latest, json_t **out, WeftError *error);

/* Replaces `*model`, and releases `entry`, for which NULL means that memory ran out. */
WeftStatus store_entry(WeftModel **model, const char *key, int version, json_t *entry, WeftError *error);
WeftStatus remove_entry(WeftModel **model, const char *key, WeftError *error);

/* The file `name` in the model's folder, or in the one above a folder called onnx, as Hugging Face lays them
 * out. `*out` is NULL if there is none. */
WeftStatus find_beside_model(const WeftModel *model, const char *name, Arena *arena, const char **out,
                             WeftError *error);

/* ---- Classes. Names are compared in Unicode's NFC, since macOS spells an accent as two characters. ---- */

/* Refuses what is not UTF-8. */
WeftStatus composed_name(Arena *arena, const char *name, const char **out, WeftError *error);

/* In the order of their bytes, and without repeats. */
void sort_names(Names *names);

bool has_classes(const WeftModel *model);

/* Whether they were learned with a yes or a no for each, so that their probabilities need not add up to 1. */
bool has_independent_classes(const WeftModel *model);

/* Adds nothing if the model does not name them. */
WeftStatus read_classes(const WeftModel *model, Arena *arena, Names *names, WeftError *error);

/* How many scores a sample has in the tensor `prediction` (NULL: the first output); -1 if that is unknown. */
int64_t count_scores(const WeftModel *model, const char *prediction);

/* Fails unless there is a score for each, or one for two. With no names, it removes them. */
WeftStatus store_classes(const Names *names, const WeftData *data, WeftModel **model, WeftError *error);
