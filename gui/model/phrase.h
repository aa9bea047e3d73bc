/* Numbers as people read them. */
#pragma once

#include <stdint.h>

typedef struct {
    char text[64];
} Phrase;

Phrase phrase_duration(double ns);                       /* "1.25 ms" */
Phrase phrase_wait(double ns);                           /* "40 s", "12 min", "3.5 h" */
Phrase phrase_bytes(double bytes);                       /* "1.25 MiB" */
Phrase phrase_amount(double amount, const char *unit);   /* "1.25 GFLOP" */
Phrase phrase_count(uint64_t count, const char *things); /* "1,250 nodes", "1 node" */
