#include "modules.h"
#include "train/state.h"

static const OpDef *const ops[] = {
    gradient_ops,      loss_ops,     cross_entropy_ops, nll_ops,     update_ops,
    weight_update_ops, variable_ops, ctc_ops,           preview_ops, NULL,
};

static const Pass passes[] = {
    {"attach-loss", STAGE_BOUND, attach_loss, .is_required = true},
    {"tap-watched-tensors", STAGE_BOUND, tap_watched_tensors, .is_required = true},
    {"patterns", STAGE_SIMPLIFIED, apply_patterns},
    {"autodiff", STAGE_DIFFERENTIATED, differentiate, .is_required = true},
    {"gradient-patterns", STAGE_UPDATING, apply_patterns},
    {"optimizer", STAGE_UPDATING, build_optimizer, .is_required = true},
    {"expand-gradients", STAGE_EXPANDED, expand_gradients, .is_required = true},
    {"fuse-updates", STAGE_FUSED, fuse_updates, .is_required = true},
    {0},
};

const Module train_module = {.ops = ops, .passes = passes, .prepare = train_prepare};
