/* `weft run` on a data set: in batches, with a progress bar. */
#pragma once

#include "frame/session.h"
#include "job/predict/batches.h"

/* The session is compiled, and `prediction` has its data set. This fills in the rest of it and of `spec`. */
WeftStatus predict_in_session(Session *session, WeftPredictionSpec *spec, Prediction *prediction,
                              WeftError *error);

/* Counts against the memory limit what decoding the session's images one at a time takes, and compiles anew.
 */
WeftStatus reserve_for_images(Session *session, WeftError *error);

/* The session's arrays as samples, if that is how they fit the model; else NULL. */
WeftDataset *arrays_as_samples(Session *session);
