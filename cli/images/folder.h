/* A folder of images as a data set, with a subfolder for each class. */
#pragma once

#include "frame/session.h"
#include "job/data/samples.h"

/* As dataset_open() for the session's program, but `inputs` may also name images. */
WeftStatus session_dataset(const Session *session, const Texts *inputs, WeftDataset **out, WeftError *error);
