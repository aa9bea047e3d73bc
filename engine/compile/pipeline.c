/* The order of the passes, and the loop that runs them. The manual's list is generated from this table. */
#include "compile/pipeline.h"

#include "compile/passes.h"
#include "ir/options/options.h"

const Pass passes[] = {
    {STAGE_BOUND, "attach-loss", attach_loss, PASS_REQUIRED,
     "Builds a built-in loss, while every tensor of the model is still there to choose from"},
    {STAGE_BOUND, "quotients", set_quotients_apart, PASS_REQUIRED,
     "In a part of a batch, the loss divides by the labels of the whole, so that parts add up"},
    {STAGE_BOUND, "tap-watched-tensors", tap_watched_tensors, PASS_REQUIRED,
     "Keeps rewrites away from a tensor whose gradient is anchored"},
    {STAGE_BOUND, "straight-through", pass_gradients_straight_through, PASS_REQUIRED,
     "Gives gradients a way around quantized tensors"},
    {STAGE_BOUND, "merge-duplicates", merge_duplicates, PASS_OPTIMIZES,
     "Exporters repeat work, and rules match only what has one reader"},

    {STAGE_SIMPLIFIED, "patterns", apply_patterns, PASS_OPTIMIZES,
     "PopART's named rewrites, first so that they meet the model's own nodes"},
    {STAGE_SIMPLIFIED, "keep-numbers-wide", keep_numbers_wide, PASS_OPTIMIZES,
     "Drops the casts between 16-bit operators, which hide them from the rules below"},
    {STAGE_SIMPLIFIED, "simplify-movement", simplify_movement, PASS_SIMPLIFIES,
     "Merges reshapes and transposes, and drops those that move nothing"},
    {STAGE_SIMPLIFIED, "simplify-arithmetic", simplify_arithmetic, PASS_SIMPLIFIES,
     "Drops x + 0 and idle casts, and spells out small powers"},
    {STAGE_SIMPLIFIED, "recognize-activations", recognize_activations, PASS_OPTIMIZES,
     "Finds GELU and Swish in their pieces, before each piece gets a gradient"},
    {STAGE_SIMPLIFIED, "recognize-normalizations", recognize_normalizations, PASS_OPTIMIZES,
     "The same for LayerNorm and RMSNorm"},
    {STAGE_SIMPLIFIED, "fold-constants", fold_constants, PASS_OPTIMIZES,
     "Folds what the rewrites have made constant"},
    {STAGE_SIMPLIFIED, "merge-duplicates", merge_duplicates, PASS_OPTIMIZES,
     "Merges what they have made equal, so that it is differentiated once"},
    {STAGE_SIMPLIFIED, "last-only", compute_last_only, PASS_OPTIMIZES,
     "Of an output that keeps only its last position, computes no other"},
    {STAGE_SIMPLIFIED, "deal-out-nodes", deal_out_nodes, PASS_REQUIRED,
     "Gives forward nodes their phases, which their gradients inherit"},
    {STAGE_SIMPLIFIED, "assign-stages", assign_stages, PASS_REQUIRED,
     "The same for the stages of a pipeline"},

    {STAGE_DIFFERENTIATED, "autodiff", differentiate, PASS_REQUIRED,
     "Adds a generic node for each gradient, which patterns and pictures can name"},
    {STAGE_DIFFERENTIATED, "tied-gradients", set_tied_gradients_apart, PASS_REQUIRED,
     "Each stage that reads a weight sums its own part of the gradient"},

    {STAGE_UPDATING, "gradient-patterns", apply_patterns, PASS_OPTIMIZES,
     "The named rewrites again, now on gradients"},
    {STAGE_UPDATING, "optimizer", build_optimizer, PASS_REQUIRED,
     "Spells out each weight's update, after the collective of its gradient"},
    {STAGE_UPDATING, "merge-duplicates", merge_gradient_work, PASS_REQUIRED,
     "Gradients build their common work anew, and count on this to share it"},

    {STAGE_DISTRIBUTED, "sharding", shard_updates, PASS_REQUIRED,
     "Builds the updates again on shards, while they are still element-wise"},

    {STAGE_EXPANDED, "remote-buffers", resolve_remote_buffers, PASS_REQUIRED,
     "Turns remote loads and stores, those of sharding too, into uses of variables"},
    {STAGE_EXPANDED, "expand-gradients", expand_gradients, PASS_REQUIRED,
     "Replaces each generic gradient with its operator's formula"},
    {STAGE_EXPANDED, "keep-gradients-wide", keep_gradients_wide, PASS_REQUIRED,
     "Small gradients would underflow in the 16-bit types of those formulas"},
    {STAGE_EXPANDED, "simplify-movement", simplify_movement, PASS_OPTIMIZES,
     "Those formulas reshape and transpose freely"},
    {STAGE_EXPANDED, "merge-duplicates", merge_gradient_work, PASS_REQUIRED,
     "Shares the work of those formulas"},
    {STAGE_EXPANDED, "keep-own-stage", keep_own_stage, PASS_REQUIRED,
     "Drops the other stages of a pipeline, before any pass looks at the machine"},

    {STAGE_FUSED, "buckets", fill_buckets, PASS_REQUIRED,
     "Joins small collectives between ranks into few messages"},
    {STAGE_FUSED, "fuse-updates", fuse_updates, PASS_REQUIRED,
     "Makes one pass over each weight of the optimizer's operators, which have no kernels"},
    {STAGE_FUSED, "simplify-movement", simplify_movement, PASS_OPTIMIZES,
     "Clears what merging has left between the pieces that the fusions look for"},
    {STAGE_FUSED, "simplify-gradient-arithmetic", simplify_arithmetic, PASS_OPTIMIZES,
     "The same for arithmetic"},
    {STAGE_FUSED, "choose-precision", choose_precision, PASS_OPTIMIZES,
     "Layers between quantizing operators read the bytes, before any float kernel takes them"},
    {STAGE_FUSED, "fuse-attention-gradients", fuse_attention_gradients, PASS_OPTIMIZES,
     "Comes first, since it frees attention's weights of their other readers"},
    {STAGE_FUSED, "fuse-attention", fuse_attention, PASS_OPTIMIZES,
     "Takes its two products before the next pass does"},
    {STAGE_FUSED, "fuse-products", fuse_products, PASS_OPTIMIZES,
     "Products read through transposes, and add and activate in registers"},
    {STAGE_FUSED, "fuse-rounded-products", fuse_rounded_products, PASS_OPTIMIZES,
     "So do those of narrow weights and rounded rows"},
    {STAGE_FUSED, "fold-into-convolutions", fold_into_convolutions, PASS_OPTIMIZES,
     "Folds scales, shifts and padding into filters, before those are packed"},

    {STAGE_LAID_OUT, "leave-frozen-factors", leave_frozen_factors, PASS_OPTIMIZES,
     "A frozen weight that gradients pass through is held once, in the bits that it is stored in"},
    {STAGE_LAID_OUT, "pack-factors", pack_factors, PASS_OPTIMIZES,
     "Packs the constant factor of a product once, as its kernel reads it"},
    {STAGE_LAID_OUT, "leave-embeddings-in-files", leave_embeddings_in_files, PASS_OPTIMIZES,
     "After packing, a table that is only looked up need not be resident"},
    {STAGE_LAID_OUT, "channels-last", put_channels_last, PASS_REQUIRED,
     "Puts each convolution and pool between two transposes, as its kernels need"},
    {STAGE_LAID_OUT, "carry-channels-last", carry_channels_last, PASS_OPTIMIZES,
     "Moves those transposes along until they meet and cancel"},
    {STAGE_LAID_OUT, "fuse-requantization", fuse_requantization, PASS_OPTIMIZES,
     "Integer layers round their sums to bytes, and other quantizing is spelled out for the chains"},
    {STAGE_LAID_OUT, "fuse-convolution-epilogues", fuse_epilogues, PASS_OPTIMIZES,
     "With the transposes gone, convolutions add, activate and gate before storing"},
    {STAGE_LAID_OUT, "keep-bfloat16", keep_bfloat16, PASS_OPTIMIZES,
     "What only bfloat16 convolutions read is stored so, now that each one's readers are known"},
    {STAGE_LAID_OUT, "merge-duplicates", merge_duplicates, PASS_OPTIMIZES,
     "Two readers of one weight pack it once"},

    {STAGE_CHAINED, "fuse-chains", fuse_chains, PASS_OPTIMIZES,
     "Joins the element-wise nodes that no epilogue took"},

    {STAGE_FINAL, "serialise-products", serialise_products, PASS_OPTIMIZES,
     "Runs the products that PopART's annotations name in slices, with their gradients and updates"},
    {STAGE_FINAL, "slice-output-layers", slice_output_layers, PASS_OPTIMIZES,
     "The logits of a large vocabulary exist for only some tokens at a time"},
    {STAGE_FINAL, "io-tiles", copy_between_tile_sets, PASS_REQUIRED,
     "Copies what passes between the workers and the communication thread"},
    {STAGE_FINAL, "settle-phases", settle_phases, PASS_REQUIRED,
     "Gives every node a phase, now that no fusion follows"},
    {STAGE_FINAL, "mark-cheap-results", mark_cheap_results, PASS_OPTIMIZES,
     "Under adapters, activations and norms of tensors that are kept anyway are not kept too"},
    {STAGE_FINAL, "recompute", recompute_marked, PASS_REQUIRED,
     "Computes marked tensors again for the backward pass"},
    {STAGE_FINAL, "spill", spill_as_asked, PASS_REQUIRED, "Moves what the user has placed outside memory"},
    {STAGE_FINAL, "fit-memory-limit", fit_limit, PASS_REQUIRED,
     "Comes last, because it measures what all the others have made"},
    {0},
};

const char *stage_name(Stage stage) {
    static const char *const names[STAGE_COUNT] = {
        "bound",    "simplified", "differentiated", "updating", "distributed",
        "expanded", "fused",      "laid-out",       "chained",  "final",
    };
    return names[stage];
}

static WeftStatus claim_awaited_results(Pipeline *pipeline, WeftError *error) {
    Graph *graph = pipeline->compilation.graph;
    EACH (awaited, pipeline->awaited) {
        Value *value = awaited->is_found ? NULL : graph_find(graph, awaited->name);
        if (!value)
            continue;
        if (!graph_add_result(graph, awaited->name, value))
            return arena_error(graph->arena, error);
        graph->results.items[graph->results.count - 1].cell = awaited->cell + 1;
        awaited->is_found = true;
    }
    return WEFT_OK;
}

static WeftStatus report_missing_results(const Pipeline *pipeline, WeftError *error) {
    WeftError missing = {0};
    EACH (awaited, pipeline->awaited)
        if (!awaited->is_found)
            error_append(&missing, WEFT_INVALID, "there is no tensor named '%.200s'", awaited->name);
    return error_copy(error, &missing);
}

static WeftStatus show(Pipeline *pipeline, Stage stage, const char *pass, WeftError *error) {
    StageObserver *observer = pipeline->observer;
    if (!observer)
        return WEFT_OK;
    TRY(error_context(error, graph_verify(pipeline->compilation.graph, error), "after %s",
                      pass ? pass : stage_name(stage)));
    return observer->see ? observer->see(observer, pipeline->compilation.graph, stage, pass, error) : WEFT_OK;
}

static bool is_wanted(const Pass *pass, const WeftOptions *options) {
    if (pass->kind == PASS_SIMPLIFIES && options->train.patterns.is_chosen)
        return false;
    return pass->kind == PASS_REQUIRED || options->optimize;
}

static WeftStatus run_pass(Pipeline *pipeline, const Pass *pass, WeftError *error) {
    Compilation *c = &pipeline->compilation;
    size_t changes = c->graph->n_changes;
    builder_append(&c->builder, ROLE_FORWARD);
    c->builder.made_by = pass->name;
    pass->run(c);
    TRY(error_copy(error, &c->builder.error));
    TRY(claim_awaited_results(pipeline, error));
    if (c->graph->n_changes == changes)
        return WEFT_OK;
    TRY(error_context(error, graph_sort(c->graph, error), "after %s", pass->name));
    if (pass->stage > STAGE_BOUND) /* until then, a pass may still attach a loss to any tensor */
        remove_dead_nodes(c->graph);
    return show(pipeline, pass->stage, pass->name, error);
}

WeftStatus pipeline_run(Pipeline *pipeline, Stage last, WeftError *error) {
    Compilation *c = &pipeline->compilation;
    const Pass *pass = passes;
    for (Stage stage = 0; stage <= last; stage++) {
        for (; pass->name && pass->stage == stage; pass++)
            if (is_wanted(pass, c->options))
                TRY(run_pass(pipeline, pass, error));
        if (stage == STAGE_BOUND)
            remove_dead_nodes(c->graph);
        TRY(show(pipeline, stage, NULL, error));
    }
    if (last != STAGE_FINAL)
        return WEFT_OK;
    TRY(report_missing_results(pipeline, error));
    return graph_verify(c->graph, error);
}
