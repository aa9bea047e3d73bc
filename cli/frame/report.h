/* Results, for people and as JSON. */
#pragma once

#include "frame/common.h"
#include <jansson.h>
#include <stdio.h>

/* A copy in which bytes that are not UTF-8 have become U+FFFD. The caller frees it. */
char *valid_utf8(const char *text);

/* Never NULL: bytes that are not UTF-8 become U+FFFD, and a number that is not finite becomes null. */
json_t *json_text(const char *text);
json_t *json_number(double number);

/* As numbers_in(), in a block that the caller frees. */
double *numbers_of(const WeftTensor *tensor, size_t *count);

json_t *json_shape(const WeftShape *shape);

/* Writes `object` as one line, and releases it. */
void print_json(FILE *stream, json_t *object);

/* Milliseconds on the monotonic clock. */
double now_ms(void);

/* The most memory that this process has had resident (VmHWM). */
size_t peak_rss_bytes(void);
