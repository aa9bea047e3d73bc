#include "memory/memory.h"
#include "memory/transfers.h"
#include "modules.h"
#include <stdlib.h>

static WeftStatus prepare(WeftProgram *program, WeftError *error) {
    MemoryOptions *options = &program->options.memory_use;
    if (!options->limit)
        return WEFT_OK;
    program->options.schedule.spare_arena = false;
    const char *temporary = getenv("TMPDIR");
    if (!options->spill_folder)
        options->spill_folder = arena_text(&program->arena, temporary && *temporary ? temporary : "/var/tmp");
    return options->spill_folder ? WEFT_OK : arena_error(&program->arena, error);
}

static const OpDef *const ops[] = {transfer_ops, NULL};

static const Pass passes[] = {
    {"deal-out-nodes", STAGE_SIMPLIFIED, deal_out_nodes, .is_required = true},
    {"settle-phases", STAGE_FINAL, settle_phases, .is_required = true},
    {"recompute", STAGE_FINAL, recompute_marked, .is_required = true},
    {"spill", STAGE_FINAL, spill_as_asked, .is_required = true},
    {"fit-memory-limit", STAGE_FINAL, fit_limit, .is_required = true},
    {0},
};

const Module memory_module = {ops, passes, prepare};
