/* Every pass. compile/pipeline.c puts them in order, and says what each is for. Failures go to the builder.
 */
#pragma once

#include "compile/pass.h"

/* simplify/ */
void apply_patterns(Compilation *c);
void compute_last_only(Compilation *c);
void fold_constants(Compilation *c);
void keep_gradients_wide(Compilation *c);
void keep_numbers_wide(Compilation *c);
void merge_duplicates(Compilation *c);
void merge_gradient_work(Compilation *c);
void recognize_activations(Compilation *c);
void recognize_normalizations(Compilation *c);
void simplify_arithmetic(Compilation *c);
void simplify_movement(Compilation *c);

/* autodiff/ */
void attach_loss(Compilation *c);
void build_optimizer(Compilation *c);
void differentiate(Compilation *c);
void expand_gradients(Compilation *c);
void pass_gradients_straight_through(Compilation *c);
void set_quotients_apart(Compilation *c);
void tap_watched_tensors(Compilation *c);

/* distribute/ */
void assign_stages(Compilation *c);
void copy_between_tile_sets(Compilation *c);
void fill_buckets(Compilation *c);
void keep_own_stage(Compilation *c);
void resolve_remote_buffers(Compilation *c);
void set_tied_gradients_apart(Compilation *c);
void shard_updates(Compilation *c);

/* precision/ */
void choose_precision(Compilation *c);
void fuse_requantization(Compilation *c);

/* fuse/ */
void fold_into_convolutions(Compilation *c);
void fuse_attention(Compilation *c);
void fuse_attention_gradients(Compilation *c);
void fuse_chains(Compilation *c);
void fuse_epilogues(Compilation *c);
void fuse_products(Compilation *c);
void fuse_rounded_products(Compilation *c);
void fuse_updates(Compilation *c);

/* layout/ */
void carry_channels_last(Compilation *c);
void leave_embeddings_in_files(Compilation *c);
void keep_bfloat16(Compilation *c);
void leave_frozen_factors(Compilation *c);
void pack_factors(Compilation *c);
void put_channels_last(Compilation *c);

/* memory/ */
void deal_out_nodes(Compilation *c);
void fit_limit(Compilation *c);
void mark_cheap_results(Compilation *c);
void recompute_marked(Compilation *c);
void serialise_products(Compilation *c);
void settle_phases(Compilation *c);
void slice_output_layers(Compilation *c);
void spill_as_asked(Compilation *c);
