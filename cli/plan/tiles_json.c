#include "plan/tiles_json.h"

#include <math.h>
#include <stdlib.h>
#include <weft/file.h>

enum { VERSION = 1 };

static json_t *name_of(const WeftSchedule *schedule, WeftTaskId task) {
    const char *name = weft_task_graph_task(weft_schedule_graph(schedule), task)->name;
    return json_text(name ? name : "");
}

/* ---- Writing ---- */

typedef struct {
    FILE *stream;
    json_int_t count; /* of entries */
} Writer;

/* Takes over `entry`, and returns a list of its index. */
static json_t *write_entry(Writer *writer, json_t *entry) {
    fputs(writer->count ? ",\n" : "\n", writer->stream);
    json_dumpf(entry, writer->stream, JSON_COMPACT | JSON_REAL_PRECISION(12));
    json_decref(entry);
    return json_pack("[I]", writer->count++);
}

/* Takes over a list of entries, and returns a list of at most one that follows them all. */
static json_t *join(Writer *writer, json_t *entries) {
    return json_array_size(entries) < 2
               ? entries
               : write_entry(writer, json_pack("{si so}", "us", 0, "after", entries));
}

/* Takes over the entries that the step waits for, and returns the one that ends it. */
static json_t *write_step(Writer *writer, const WeftSchedule *schedule, const WeftStep *step, json_t *after,
                          const uint64_t *tile_ns) {
    after = step->n_tiles == 1 ? after : join(writer, after);
    json_t *written = json_array();
    for (uint32_t i = 0; i < step->n_tiles; i++) {
        json_t *own =
            write_entry(writer, json_pack("{sf sO so sI sI}", "us", (double)tile_ns[i] / 1e3, "after", after,
                                          "task", name_of(schedule, step->task), "id", (json_int_t)step->task,
                                          "tile", (json_int_t)step->first_tile + i));
        json_array_extend(written, own);
        if (step->is_serial)
            SWAP(after, own);
        json_decref(own);
    }
    if (step->is_serial || step->n_tiles == 0)
        SWAP(after, written);
    json_decref(after);
    return join(writer, written);
}

/* Takes over the entry that ends the plan before, and returns the one that ends this one. */
static json_t *write_plan(Writer *writer, WeftTimedPlan plan, json_t *before) {
    size_t n_steps = 0;
    WeftStep step;
    while (weft_schedule_step(plan.schedule, n_steps, &step))
        n_steps++;
    AUTO_FREE json_t **awaited = allocate(n_steps + 1, sizeof(json_t *));
    json_t *last = n_steps ? json_array() : json_incref(before);
    for (size_t s = 0; weft_schedule_step(plan.schedule, s, &step); s++, plan.tile_ns += step.n_tiles) {
        json_auto_t *end = write_step(writer, plan.schedule, &step,
                                      awaited[s] ? awaited[s] : json_incref(before), plan.tile_ns);
        for (const uint32_t *next = step.followers; next < step.followers + step.n_followers; next++) {
            awaited[*next] = awaited[*next] ? awaited[*next] : json_array();
            json_array_extend(awaited[*next], end);
        }
        if (step.n_followers == 0)
            json_array_extend(last, end);
    }
    json_decref(before);
    return join(writer, last);
}

WeftStatus tiles_write(const char *path, const WeftTimedPlan *plans, size_t count, WeftError *error) {
    WeftFile *file;
    TRY(weft_file_create(path, &file, error));
    Writer writer = {weft_file_stream(file)};
    fprintf(writer.stream, "{\"version\":%d,\"tiles\":[", VERSION);
    json_auto_t *end = json_array();
    for (size_t i = 0; i < count; i++)
        end = write_plan(&writer, plans[i], end);
    fputs("\n]}\n", writer.stream);
    return weft_file_close(file, WEFT_OK, error);
}

/* ---- Reading ---- */

/* The entry of the next tile, or NULL. */
static const json_t *next_tile(const json_t *entries, size_t *at) {
    while (*at < json_array_size(entries) && !json_object_get(json_array_get(entries, *at), "task"))
        ++*at;
    return json_array_get(entries, (*at)++);
}

/* Tiles go by their task's id, since a longer search may have given the timed plan another order. */
static WeftStatus read_times(const json_t *entries, const WeftSchedule *schedule, uint64_t *tile_ns,
                             WeftError *error) {
    size_t n_tasks = weft_schedule_summary(schedule)->n_tasks, n_tiles = 0, at = 0;
    AUTO_FREE size_t *first_of_task = allocate(n_tasks + 1, sizeof *first_of_task);
    WeftStep step;
    for (size_t s = 0; weft_schedule_step(schedule, s, &step); s++, n_tiles += step.n_tiles)
        if (step.n_tiles)
            first_of_task[step.task] = n_tiles - step.first_tile;
    for (size_t i = 0; i < n_tiles; i++) {
        const json_t *entry = next_tile(entries, &at);
        size_t id = (size_t)json_integer_value(json_object_get(entry, "id"));
        size_t tile = (size_t)json_integer_value(json_object_get(entry, "tile"));
        json_auto_t *name = id < n_tasks ? name_of(schedule, (WeftTaskId)id) : NULL;
        if (!json_equal(json_object_get(entry, "task"), name) ||
            tile >= weft_task_graph_task(weft_schedule_graph(schedule), (WeftTaskId)id)->tiles ||
            tile_ns[first_of_task[id] + tile])
            return error_set(
                error, WEFT_INVALID,
                "these are another plan's tiles; give the same model, shapes, --plan-for and other "
                "flags as to `weft bench`");
        double us = json_number_value(json_object_get(entry, "us"));
        if (!(us >= 1e-3 && us < 1e10))
            return error_set(error, WEFT_INVALID, "entry %zu has no usable time in \"us\"", at - 1);
        tile_ns[first_of_task[id] + tile] = (uint64_t)llround(us * 1e3);
    }
    return WEFT_OK;
}

WeftStatus tiles_read(const char *path, const WeftSchedule *schedule, uint64_t **tile_ns, WeftError *error) {
    json_error_t fault;
    json_auto_t *file = json_load_file(path, 0, &fault);
    if (!file)
        return error_set(error, WEFT_INVALID, "%s: %s", path, fault.text);
    const json_t *entries = json_object_get(file, "tiles");
    if (!json_is_array(entries) || json_integer_value(json_object_get(file, "version")) != VERSION)
        return error_set(error, WEFT_INVALID, "%s is not a file of `weft bench --tiles` in version %d", path,
                         VERSION);
    *tile_ns = allocate(weft_schedule_tiles(schedule) + 1, sizeof **tile_ns);
    return error_context(error, read_times(entries, schedule, *tile_ns, error), "%s", path);
}
