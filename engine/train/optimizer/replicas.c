#include "train/optimizer/replicas.h"

Value *over_replicas(Builder *b, Value *x, const Value *variable, OverReplicas how) {
    if (b->replicas <= 1)
        return x;
    bool is_mean = how == OVER_MEAN || how == OVER_MEAN_IN_PLACE;
    Role role = b->placement.role;
    b->placement.role = ROLE_COLLECTIVE;
    x = build(b, how >= OVER_SUM_IN_PLACE ? "ReplicatedAllReduceInplace" : "ReplicatedAllReduce", INPUTS(x),
              ATTRS(int_attr("__collectiveOperator", is_mean)));
    b->placement.role = role;
    return x;
}

int first_replica(const WeftProgram *program) {
    assert(program->global_replicas == program->replicas);
    return 0;
}

WeftStatus sum_over_processes(WeftProgram *program, double *numbers, size_t count, WeftError *error) {
    assert(program->global_replicas == program->replicas);
    return WEFT_OK;
}
