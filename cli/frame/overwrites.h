/* Refusing outputs that would destroy what the command reads, or each other. Files are compared by what they
 * are, so links and other spellings of a path count. */
#pragma once

#include "frame/common.h"

/* For what the command line itself names, with the files that are read from its folders. */
WeftStatus check_overwrites(const Texts *operands, WeftError *error);

/* For what is found later: the external data of the model at `path`, or another file that is read. */
WeftStatus spare_model(const WeftModel *model, const char *path, WeftError *error);
WeftStatus spare_file(const char *path, WeftError *error);

/* False unless both exist. */
bool is_same_folder(const char *one, const char *other);
