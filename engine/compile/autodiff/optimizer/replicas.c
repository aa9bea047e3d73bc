#include "compile/autodiff/optimizer/replicas.h"
#include "ir/variables/spread.h"

int first_replica(const WeftProgram *program) {
    return (int)site_of(&program->options).first;
}

WeftStatus sum_over_processes(WeftProgram *program, double *numbers, size_t count, WeftError *error) {
    return weft_transport_sum(program->options.replicas.transport, numbers, count, error);
}
