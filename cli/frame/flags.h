/* Reading a command's arguments, through popt. */
#pragma once

#include "frame/command.h"

/* In the order of the command line. Text flags point into `arguments`. */
typedef struct {
    const Flag **flags;
    Texts arguments;
} GivenFlags;

const GivenFlags *given_flags(void);

/* Sets the command's flags and lists the other arguments. `argv[0]` is the command's name. For --help it
 * prints the help instead, and sets `*helped`. */
WeftStatus parse_flags(const Command *command, int argc, char **argv, Texts *operands, bool *helped,
                       WeftError *error);
