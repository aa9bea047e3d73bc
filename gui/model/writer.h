/* Writes facts, section by section. */
#pragma once

#include "model/facts.h"

typedef struct {
    const WeftDocument *document;
    Facts *facts;
    const bool *is_own; /* by node of the plan */
    const char *section;
    int in_section;
    Fact overflow; /* what is written to once a section is full */
} Writer;

void begin_section(Writer *w, const char *section);
Fact *add_fact(Writer *w, const char *key, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Nothing for a text that is NULL or empty. */
void add_text(Writer *w, const char *key, const char *text);
void add_value(Writer *w, const WeftGraph *graph, int value);
void add_types(Writer *w, const WeftGraph *graph, const bool *is_chosen, const Profile *profile);

/* In summary.c. */
void describe_whole(Writer *w, const WeftGraph *graph);
