#include "commands.h"

const FlagGroup watch_flags = {0};
