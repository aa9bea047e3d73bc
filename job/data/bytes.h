/* The bytes of a data file, to be read at any offset however they are stored. Nothing is mapped: mapped pages
 * count as resident, and a file that shrinks under its mapping is a SIGBUS. */
#pragma once

#include "job/words.h"

typedef struct Bytes Bytes;

/* A plain or gzipped file. The caller owns `*out`, here and below. */
WeftStatus bytes_open(const char *path, Bytes **out, WeftError *error);

/* A member of a zip archive. Its checksum is verified. */
WeftStatus bytes_open_member(const char *path, const char *member, Bytes **out, WeftError *error);
WeftStatus list_members(const char *path, Arena *arena, Names *members, WeftError *error);

/* A nameless file, for bytes_append(). */
WeftStatus bytes_temporary(Bytes **out, WeftError *error);
WeftStatus bytes_append(Bytes *bytes, const void *data, size_t size, WeftError *error);

void bytes_free(Bytes *bytes);
uint64_t bytes_size(const Bytes *bytes);

/* Safe in any thread. */
WeftStatus bytes_read(Bytes *bytes, uint64_t offset, size_t size, void *to, WeftError *error);

/* Fails if the file has been written to since it was opened. Ask after reading. */
WeftStatus bytes_check(const Bytes *bytes, WeftError *error);
