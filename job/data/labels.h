/* Classes as the target of a loss, for data that names them: folders and tables. */
#pragma once

#include "job/words.h"

/* The column for the program's target: class numbers, or for a loss on floats a 1 at the class. Where one
 * score stands for two classes, that is the second's. */
WeftStatus label_column(const WeftData *data, const WeftModel *model, const WeftProgram *program,
                        Arena *arena, WeftFeed *out, WeftError *error);

/* Writes `label` as row `row` of such a column. */
void set_label(WeftTensor *column, size_t row, int64_t label);

/* The type of a target that is numbers. */
WeftType target_type(const WeftProgram *program, const char *target);

/* The shape of a sample's target for a loss that compares it with each score. */
WeftShape shape_of_scores(const WeftModel *model, const char *prediction, int64_t count);
