/* The flags for tables and their texts. */
#pragma once

#include "frame/session.h"

extern const FlagGroup table_flags;   /* after input_flags */
extern const FlagGroup scaling_flags; /* --standardize, for training */

/* Whether any --input is a table. */
bool has_table_input(const Session *session);
