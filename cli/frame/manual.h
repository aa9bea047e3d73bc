/* The man page and bash's completion, written from the tables of commands and flags. */
#pragma once

#include "frame/command.h"

#define WEFT_PURPOSE "runs and trains ONNX models on CPUs, and shows what happens inside"
#define EXIT_STATUSES "0 done; 1 a check that was asked for failed; 2 bad usage, or input that is refused"

/* Both take a table that ends with NULL. */
void print_man_page(const Command *const commands[]);
void print_bash_completion(const Command *const commands[]);
