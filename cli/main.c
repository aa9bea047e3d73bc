#include "commands.h"

static const Command *const commands[] = {
    &info_command,         /* what is in a model */
    &run_command,          /* running it */
    &edit_command,         /* fitting it to another task */
    &train_command,        /* training it */
    &eval_command,         /* its accuracy */
    &compare_command,      /* it against another */
    &quantize_command,     /* making it smaller */
    &generate_command,     /* text from a language model */
    &tokenize_command,     /* what a text model is fed */
    &test_command,         /* checking its results */
    &bench_command,        /* timing it */
    &plan_command,         /* its order and memory */
    &dot_command,          /* drawing it */
    &tensors_command,      /* the numbers in it */
    &report_command,       /* a page on a run */
    &events_command,       /* its stream */
    &check_passes_command, /* checking the optimizer */
    NULL,
};

int main(int argc, char **argv) {
    return commands_main(commands, argc, argv);
}
