#include "compile/autodiff/optimizer/replicas.h"
#include "ir/variables/spread.h"
#include "ops/collective/collective.h"

Value *over_replicas(Builder *b, Value *x, const Value *variable, OverReplicas how) {
    unsigned replicas = (unsigned)b->replicas;
    Collective collective = {.op = how == OVER_MEAN ? OPERATOR_MEAN : OPERATOR_ADD,
                             variable && variable->variable ? variable_groups(variable->variable, replicas)
                                                            : all_together(replicas)};
    return collective.grouping.size > 1 ? op_collective(b, "ReplicatedAllReduce", x, collective, NULL) : x;
}

int first_replica(const WeftProgram *program) {
    return (int)site_of(&program->options).first;
}

WeftStatus sum_over_processes(WeftProgram *program, double *numbers, size_t count, WeftError *error) {
    return weft_transport_sum(program->options.replicas.transport, numbers, count, error);
}
