/* The flags for images, and the classes of each as `weft run` prints them. */
#pragma once

#include "frame/session.h"
#include "job/images/files.h"

extern const FlagGroup image_flags;        /* after input_flags */
extern const FlagGroup augmentation_flags; /* --flip */

bool image_flag_was_given(void);

/* What those flags say. It lasts as long as the process. */
WeftStatus image_options_from_flags(WeftImageOptions *out, WeftError *error);

/* Whether any --input is an image or a folder of them. */
bool has_image_input(const Session *session);

/* Runs the session on each image in turn, and prints its `count` best classes. */
WeftStatus classify_images(Session *session, size_t count, WeftError *error);
