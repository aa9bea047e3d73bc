/* Reading a command's arguments, through popt. */
#pragma once

#include "frame/command.h"

/* Sets the command's flags and lists the other arguments. `argv[0]` is the command's name. For --help it
 * prints the help instead, and sets `*helped`. */
WeftStatus parse_flags(const Command *command, int argc, char **argv, Texts *operands, bool *helped,
                       WeftError *error);
