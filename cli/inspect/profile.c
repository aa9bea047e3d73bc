#include "inspect/profile.h"

#include "base/map.h"
#include <stdlib.h>

enum { NODES_PRINTED = 25 };

static ProfileRow row_of(const WeftGraph *plan, int index) {
    if (index < 0)
        return (ProfileRow){
            .name = "(outputs)",
            .type = "Copy",
            .kernel = "Copy",
            .output = "",
            .role = WEFT_ROLE_FORWARD,
            .scope = "",
            .algorithm = "",
        };
    const WeftGraphNode *node = &plan->nodes[index];
    const char *output =
        node->n_outputs && node->outputs[0] >= 0 ? plan->values[node->outputs[0]].type_text : "";
    return (ProfileRow){
        .name = node->n_origins ? node->origins[0].name : node->name,
        .type = node->n_origins ? node->origins[0].type : node->type,
        .kernel = node->type,
        .output = output,
        .role = node->role,
        .scope = node->scope,
        .algorithm = node->algorithm,
    };
}

/* A node of the model counts once in each role, however many nodes of the plan it has become. */
static void count_origins_once(const WeftGraph *plan, ProfileRow rows[]) {
    SCOPED_ARENA(scratch);
    Map firsts = {0};
    for (int n = 0; n < plan->n_nodes; n++) {
        if (!plan->nodes[n].n_origins || rows[n].ns <= 0)
            continue;
        Hash key = hash_word(hash_word((Hash){0}, (uint64_t)plan->nodes[n].origins[0].id), rows[n].role);
        ProfileRow *first = map_find(&firsts, key);
        if (first) {
            first->count = MAX(first->count, rows[n].count);
            rows[n].count = 0;
        } else if (!map_store(&scratch, &firsts, key, &rows[n])) {
            return;
        }
    }
}

/* One row for each node of the plan that ran. */
static void add_plan(Profile *profile, const PlanTimes *times, double runs, ProfileKey key) {
    const WeftGraph *plan = times->graph;
    profile->rows =
        reallocate(profile->rows, profile->count + (size_t)plan->n_nodes + 1, sizeof *profile->rows);
    ProfileRow *rows = profile->rows + profile->count + 1;
    for (int n = -1; n < plan->n_nodes; n++)
        rows[n] = row_of(plan, n);
    for (int task = 0; task < plan->n_tasks; task++) {
        ProfileRow *row = &rows[plan->tasks[task].node];
        row->kernel_ns = row->ns += times->task_ns[task] / runs;
        row->aside_ns += plan->tasks[task].lane == WEFT_LANE_COMPUTE ? 0 : times->task_ns[task] / runs;
        row->flops += plan->tasks[task].flops * times->task_runs[task] / runs;
        row->count = MAX(row->count, times->task_runs[task] / runs);
        profile->ns += times->task_ns[task] / runs;
    }
    if (key != BY_KERNEL)
        count_origins_once(plan, rows);
    for (int n = -1; n < plan->n_nodes; n++)
        if (rows[n].ns > 0)
            profile->rows[profile->count++] = rows[n];
}

static int by_key(const void *left, const void *right, void *key) {
    const ProfileRow *a = left, *b = right;
    int order = *(ProfileKey *)key == BY_KERNEL ? strcmp(a->kernel, b->kernel) : strcmp(a->type, b->type);
    if (!order && *(ProfileKey *)key == BY_NODE)
        order = strcmp(a->name, b->name);
    return order ? order : (int)a->role - (int)b->role;
}

static int slowest_first(const void *left, const void *right) {
    double a = ((const ProfileRow *)left)->ns, b = ((const ProfileRow *)right)->ns;
    return (a < b) - (a > b);
}

Profile profile_of(const History *history, ProfileKey key) {
    Profile profile = {allocate(1, sizeof(ProfileRow))};
    for (size_t i = 0; i < history->n_plans; i++)
        add_plan(&profile, &history->plans[i], (double)history->counted_runs, key);
    qsort_r(profile.rows, profile.count, sizeof *profile.rows, by_key, &key);
    size_t kept = 0;
    for (const ProfileRow *row = profile.rows; row < profile.rows + profile.count; row++) {
        if (!kept || by_key(&profile.rows[kept - 1], row, &key)) {
            profile.rows[kept++] = *row;
            continue;
        }
        ProfileRow *sum = &profile.rows[kept - 1];
        sum->ns += row->ns, sum->aside_ns += row->aside_ns, sum->flops += row->flops,
            sum->count += row->count;
        if (row->ns > sum->kernel_ns)
            sum->kernel = row->kernel, sum->algorithm = row->algorithm, sum->output = row->output,
            sum->kernel_ns = row->ns;
    }
    profile.count = kept;
    qsort(profile.rows, profile.count, sizeof *profile.rows, slowest_first);
    return profile;
}

static void print_table(const History *history, ProfileKey key, const char *heading, size_t most) {
    Profile profile = profile_of(history, key);
    printf("\n%10s %6s %8s  %s\n", "ms", "share", "GFLOP/s", heading);
    for (const ProfileRow *row = profile.rows; row < profile.rows + MIN(profile.count, most); row++) {
        printf("%10.4f %5.1f%% ", row->ns / 1e6, 100 * row->ns / profile.ns);
        printf(row->flops > 0 ? "%8.1f  " : "       -  ", row->flops / row->ns);
        printf("%s", name_label(key == BY_NODE ? row->name : key == BY_TYPE ? row->type : row->kernel).text);
        if (row->role != WEFT_ROLE_FORWARD)
            printf(", %s", weft_role_name(row->role));
        if (key == BY_NODE)
            printf("  (%s %s)\n", name_label(row->kernel).text, name_label(row->output).text);
        else
            printf("  x%.4g\n", row->count);
    }
    if (profile.count > most)
        printf("%27s and %zu more; --json has all\n", "", profile.count - most);
    free(profile.rows);
}

void print_profile(const History *history) {
    if (!history->counted_runs)
        return;
    Profile all = profile_of(history, BY_KERNEL);
    unsigned threads = count_workers(history_typical_run(history));
    double run_ns = history->counted_ns / (double)history->counted_runs;
    double busy_ns = all.ns;
    for (const ProfileRow *row = all.rows; row < all.rows + all.count; row++)
        busy_ns -= row->aside_ns;
    printf("\nprofile of %zu runs: %.4g ms each, in which %u worker%s %.0f%% busy.\n"
           "Times add up all workers, so GFLOP/s is that of one.\n",
           history->counted_runs, run_ns / 1e6, threads, threads == 1 ? " is" : "s are",
           100 * busy_ns / run_ns / threads);
    free(all.rows);
    print_table(history, BY_TYPE, "type in the model", SIZE_MAX);
    print_table(history, BY_KERNEL, "operator in the plan", SIZE_MAX);
    print_table(history, BY_NODE, "node of the model", NODES_PRINTED);
}

static json_t *table_json(const History *history, ProfileKey key) {
    Profile profile = profile_of(history, key);
    json_t *rows = json_array();
    for (const ProfileRow *row = profile.rows; row < profile.rows + profile.count; row++) {
        json_t *object =
            json_pack("{so ss so so so}", "type", json_text(key == BY_KERNEL ? row->kernel : row->type),
                      "role", weft_role_name(row->role), "ms", json_number(row->ns / 1e6), "share",
                      json_number(row->ns / profile.ns), "gflops", json_number(row->flops / row->ns));
        json_object_update_new(
            object, key == BY_NODE ? json_pack("{so so so so}", "name", json_text(row->name), "algorithm",
                                               json_text(row->algorithm), "kernel", json_text(row->kernel),
                                               "output", json_text(row->output))
                                   : json_pack("{sf}", "count", row->count));
        json_array_append_new(rows, object);
    }
    free(profile.rows);
    return rows;
}

json_t *profile_json(const History *history) {
    return json_pack("{sI sI so so so}", "runs", (json_int_t)history->counted_runs, "dropped_spans",
                     (json_int_t)history->dropped_spans, "types", table_json(history, BY_TYPE), "kernels",
                     table_json(history, BY_KERNEL), "nodes", table_json(history, BY_NODE));
}
