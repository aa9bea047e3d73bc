/* Reading the fields of a tokenizer.json. After a failure these return harmless values. */
#pragma once

#include "job/text/pattern.h"
#include <jansson.h>
#include <weft/tokenizer.h>

enum { MOST_IDS = 1 << 22 };

typedef struct {
    WeftTokenizer *tokenizer;
    Work *work;           /* the tokenizer's own, so what is allocated from it lasts */
    char nul_stand_in[4]; /* the character that strings have in place of NUL, if they need one */
} Reader;

/* The whole file; NULL after a failure. */
json_t *read_document(Reader *reader, Span text);

/* NULL if the field is absent or null. */
json_t *field(const json_t *object, const char *key);

/* A field that must be there, as an object or an array. */
json_t *read_container(Reader *reader, const json_t *object, const char *key, json_type type);

/* Lasting copies, with a NUL after them. `what` names the value in a message. */
Span keep_text(Reader *reader, const char *text);
Span as_text(Reader *reader, const json_t *value, const char *what);
int32_t as_id(Reader *reader, const json_t *value, const char *what);

/* `usual` stands for an absent field. A text whose `usual` is NULL must be there. */
Span read_text(Reader *reader, const json_t *object, const char *key, const char *usual);
bool read_flag(Reader *reader, const json_t *object, const char *key, bool usual);
size_t read_count(Reader *reader, const json_t *object, const char *key, size_t usual);

/* A text of one character. */
Span read_char(Reader *reader, const json_t *object, const char *key);

/* The index in `names`, which ends with NULL. The first is the usual one. */
int read_choice(Reader *reader, const json_t *object, const char *key, const char *const names[]);

/* The field "pattern": {"String": ...} or {"Regex": ...}. The tokenizer owns the expressions. */
Pattern read_pattern(Reader *reader, const json_t *object);
Pattern keep_regex(Reader *reader, Span source);

/* A table of the types that one section of the file may have. It ends with {0}. */
typedef struct {
    const char *type;
    void (*read)(Reader *reader, const json_t *part);
} PartType;

/* Reads `part`, which may be NULL, or a Sequence with its parts in the field `list_key`. */
void read_part(Reader *reader, const json_t *part, const char *list_key, const PartType types[]);
