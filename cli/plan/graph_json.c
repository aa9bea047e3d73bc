#include "plan/graph_json.h"

#include "frame/report.h"
#include <limits.h>
#include <stdlib.h>

enum { FORMAT_VERSION = 1 };

typedef struct {
    WeftTaskGraph *graph;
    json_t *buffer_ids, *task_ids; /* by name */
    WeftError *error;
} Reader;

/* A misspelt "keep" or "after" would silently give a plan that is wrong for its author. */
static WeftStatus check_keys(json_t *object, const char *const known[], WeftError *error) {
    if (!json_is_object(object))
        return error_set(error, WEFT_INVALID, "expected an object with \"%s\" and \"%s\"", known[0],
                         known[1]);
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        const char *const *key = known;
        while (*key && !same_text(*key, json_object_iter_key(at)))
            key++;
        if (!*key)
            return error_set(error, WEFT_INVALID, "unknown key \"%s\"",
                             name_label(json_object_iter_key(at)).text);
    }
    return WEFT_OK;
}

/* Leaves `*value` as it is if the key is absent. Some writers give whole numbers as 1024.0 or 1e6. */
static WeftStatus read_integer(json_t *object, const char *key, int64_t least, int64_t most, int64_t *value,
                               WeftError *error) {
    json_t *item = json_object_get(object, key);
    if (!item)
        return WEFT_OK;
    double real = json_real_value(item);
    bool whole = json_is_real(item) && real > -0x1p53 && real < 0x1p53 && real == (double)(int64_t)real;
    *value = whole ? (int64_t)real : json_integer_value(item);
    if ((whole || json_is_integer(item)) && *value >= least && *value <= most)
        return WEFT_OK;
    return error_set(error, WEFT_INVALID, "\"%s\" must be a whole number from %lld to %lld", key,
                     (long long)least, (long long)most);
}

/* Gives the item's name the next id. */
static WeftStatus read_name(json_t *item, json_t *ids, const char **name, WeftError *error) {
    if (!(*name = json_string_value(json_object_get(item, "name"))))
        return error_set(error, WEFT_INVALID, "\"name\" must be a string");
    if (json_object_get(ids, *name))
        return error_set(error, WEFT_INVALID, "an earlier one has the same name");
    if (json_object_set_new(ids, *name, json_integer((json_int_t)json_object_size(ids))) != 0)
        return error_set(error, WEFT_NO_MEMORY, "out of memory");
    return WEFT_OK;
}

/* An absent list is empty. The caller frees `*out`, whatever happens. */
static WeftStatus read_names(json_t *task, const char *key, json_t *ids, uint32_t **out, size_t *count,
                             WeftError *error) {
    json_t *list = json_object_get(task, key);
    *count = json_array_size(list);
    *out = allocate(*count, sizeof **out);
    if (list && !json_is_array(list))
        return error_set(error, WEFT_INVALID, "\"%s\" must be a list of names", key);
    for (size_t i = 0; i < *count; i++) {
        const char *name = json_string_value(json_array_get(list, i));
        if (!name)
            return error_set(error, WEFT_INVALID, "\"%s\" must be a list of names", key);
        if (!json_object_get(ids, name))
            return error_set(error, WEFT_INVALID, "\"%s\" names '%s', which is not declared", key,
                             name_label(name).text);
        (*out)[i] = (uint32_t)json_integer_value(json_object_get(ids, name));
    }
    return WEFT_OK;
}

static WeftStatus read_buffer(Reader *reader, json_t *item) {
    WeftError *error = reader->error;
    TRY(check_keys(item, (const char *[]){"name", "bytes", "keep", NULL}, error));
    WeftBuffer buffer = {0};
    int64_t bytes = -1;
    json_t *keep = json_object_get(item, "keep");
    TRY(read_name(item, reader->buffer_ids, &buffer.name, error));
    TRY(read_integer(item, "bytes", 0, INT64_MAX, &bytes, error));
    if (bytes < 0)
        return error_set(error, WEFT_INVALID, "\"bytes\" is missing");
    if (keep && !json_is_boolean(keep))
        return error_set(error, WEFT_INVALID, "\"keep\" must be true or false");
    buffer.bytes = (size_t)bytes;
    buffer.keep = json_is_true(keep);
    weft_task_graph_add_buffer(reader->graph, &buffer);
    return WEFT_OK;
}

static WeftStatus read_task(Reader *reader, json_t *item) {
    static const char *const keys[] = {"name", "reads",    "writes", "after", "tiles",
                                       "cost", "priority", "phase",  NULL};
    WeftError *error = reader->error;
    TRY(check_keys(item, keys, error));
    int64_t tiles = 1, cost = 0, priority = 0, phase = 0;
    TRY(read_integer(item, "tiles", 0, UINT32_MAX, &tiles, error));
    TRY(read_integer(item, "cost", 0, INT64_MAX, &cost, error));
    TRY(read_integer(item, "priority", INT_MIN, INT_MAX, &priority, error));
    TRY(read_integer(item, "phase", 0, UINT32_MAX, &phase, error));
    WeftTask task = {.tiles = tiles, .cost = cost, .priority = (int)priority, .phase = phase};
    AUTO_FREE WeftBufferId *reads = NULL;
    AUTO_FREE WeftBufferId *writes = NULL;
    TRY(read_name(item, reader->task_ids, &task.name, error));
    TRY(read_names(item, "reads", reader->buffer_ids, &reads, &task.n_reads, error));
    TRY(read_names(item, "writes", reader->buffer_ids, &writes, &task.n_writes, error));
    task.reads = reads;
    task.writes = writes;
    weft_task_graph_add_task(reader->graph, &task);
    return WEFT_OK;
}

/* Comes once every task is known, since it may name one that is listed later. */
static WeftStatus read_after(Reader *reader, json_t *item) {
    AUTO_FREE WeftTaskId *earlier = NULL;
    size_t count;
    TRY(read_names(item, "after", reader->task_ids, &earlier, &count, reader->error));
    json_t *id = json_object_get(reader->task_ids, json_string_value(json_object_get(item, "name")));
    for (size_t i = 0; i < count; i++)
        weft_task_graph_add_after(reader->graph, (WeftTaskId)json_integer_value(id), earlier[i]);
    return WEFT_OK;
}

static WeftStatus read_each(Reader *reader, json_t *document, const char *key,
                            WeftStatus (*read)(Reader *reader, json_t *item)) {
    json_t *list = json_object_get(document, key);
    if (!json_is_array(list))
        return error_set(reader->error, WEFT_INVALID, "a task graph needs a list of \"%s\"", key);
    for (size_t i = 0; i < json_array_size(list); i++) {
        WeftStatus status = read(reader, json_array_get(list, i));
        const char *name = json_string_value(json_object_get(json_array_get(list, i), "name"));
        if (status != WEFT_OK && name)
            return error_context(reader->error, status, "%s[%zu] ('%s')", key, i, name_label(name).text);
        if (status != WEFT_OK)
            return error_context(reader->error, status, "%s[%zu]", key, i);
    }
    return WEFT_OK;
}

static WeftStatus read_document(Reader *reader, json_t *document) {
    int64_t version = FORMAT_VERSION;
    TRY(read_integer(document, "version", 1, INT64_MAX, &version, reader->error));
    if (version != FORMAT_VERSION)
        return error_set(reader->error, WEFT_UNSUPPORTED,
                         "this task graph has version %lld, and weft reads version %d", (long long)version,
                         FORMAT_VERSION);
    TRY(check_keys(document, (const char *[]){"buffers", "tasks", "version", NULL}, reader->error));
    TRY(weft_task_graph_new(1, &reader->graph, reader->error));
    TRY(read_each(reader, document, "buffers", read_buffer));
    TRY(read_each(reader, document, "tasks", read_task));
    return read_each(reader, document, "tasks", read_after);
}

WeftStatus json_graph_read(const void *text, size_t size, JsonGraph *out, WeftError *error) {
    size_t mark = size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0; /* as Windows editors write */
    json_error_t problem;
    *out = (JsonGraph){
        .document = json_loadb((const char *)text + mark, size - mark, JSON_REJECT_DUPLICATES, &problem)};
    if (!out->document)
        return error_set(error, WEFT_INVALID, "not valid JSON: line %d, column %d: %s", problem.line,
                         problem.column, name_label(problem.text).text);
    Reader reader = {NULL, json_object(), json_object(), error};
    WeftStatus status = read_document(&reader, out->document);
    out->graph = reader.graph;
    json_decref(reader.buffer_ids);
    json_decref(reader.task_ids);
    if (status != WEFT_OK)
        json_graph_free(out);
    return status;
}

void json_graph_free(JsonGraph *graph) {
    weft_task_graph_free(graph->graph);
    json_decref(graph->document);
    *graph = (JsonGraph){0};
}
