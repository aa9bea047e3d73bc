/* Writing a request's outputs and anchors: to an .npz file, or to a folder of output_0.pb, ... */
#pragma once

#include "frame/session.h"

/* For refusing `path` before any work. */
WeftStatus outputs_check(const char *path, WeftError *error);

WeftStatus outputs_write(const Session *session, const char *path, WeftError *error);
