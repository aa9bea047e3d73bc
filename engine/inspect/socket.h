/* Unix sockets. The caller closes `*out`, which is -1 on failure. */
#pragma once

#include "base/error.h"

WeftStatus socket_connect(const char *path, int *out, WeftError *error);

/* It does not block, and only its owner can connect. */
WeftStatus socket_listen(const char *path, int *out, WeftError *error);
