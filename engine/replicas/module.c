#include "modules.h"
#include "replicas/bucket.h"
#include "replicas/passes.h"
#include "replicas/spread.h"

static WeftStatus prepare(WeftProgram *program, WeftError *error) {
    Site site = site_of(&program->options);
    program->replicas = (int)site.local;
    program->global_replicas = (int)site.all;
    program->needs_one_graph |= site.all > site.local; /* ranks must not go different ways */
    TRY(prepare_host_streams(program, error));
    return declare_grouped_variables(program, error);
}

static const OpDef *const ops[] = {
    collective_ops, bucket_ops, remote_buffer_ops, host_stream_ops, io_tile_ops, NULL,
};

static const Pass passes[] = {
    {"sharding", STAGE_DISTRIBUTED, shard_updates, .is_required = true},
    {"remote-buffers", STAGE_EXPANDED, resolve_remote_buffers, .is_required = true},
    {"traveling-samples", STAGE_FUSED, send_samples_to_filters},
    {"buckets", STAGE_FUSED, fill_buckets, .is_required = true},
    {"io-tiles", STAGE_FINAL, copy_between_tile_sets, .is_required = true},
    {0},
};

const Module replicas_module = {ops, passes, prepare};
