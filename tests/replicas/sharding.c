/* The graphs that sharding makes: the same patterns, twice each, as PopART's tests of it look for. */
#include "ops/collective/collective.h"
#include "replicas/cluster.h"
#include "runtime/request.h"
#include <stdio.h>
#include <stdlib.h>

#define MODEL                                                                                                \
    "weight t0 f32[4,4] = 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16; weight t1 f32[4] = 1 2 3 4;"               \
    "room = ai.graphcore:Init() shape=[4,4] data_type=11 tensor_type=0 init_type=0;"                         \
    "t2 = ai.graphcore:HostLoad(room) streamid=\"stream\"; p = MatMul(t0, t2); s = Add(t1, p);"              \
    "loss = ai.graphcore:L1(s) lambda=1.0 reduction=\"Mean\"; output loss"

/* ---- Patterns are chains such as "a:Init > b:RemoteLoad > c:AllGather; b >2 d:Mul". A node's type is given
 * where it first appears, and a number says which input an edge must reach. ---- */

enum { MOST = 24, ANY_INPUT = -1 };

typedef struct {
    char letters[MOST], types[MOST][32];
    struct Edge {
        int from, to, input;
    } edges[2 * MOST];
    int n_nodes, n_edges;
    WeftReplicaGrouping domain, across;
    const Node *nodes[MOST];
} Search;

static void read_pattern(Search *s, const char *text) {
    int from = -1, input = ANY_INPUT;
    for (; *text; text++) {
        if (*text == ';')
            from = -1;
        if (*text == '>')
            input = text[1] == ' ' ? ANY_INPUT : *++text - '0';
        if (*text < 'a')
            continue;
        if (text[1] == ':') {
            s->letters[s->n_nodes] = *text;
            memcpy(s->types[s->n_nodes++], text + 2, strcspn(text + 2, " ;"));
        }
        int node = (int)(strchr(s->letters, *text) - s->letters);
        if (from >= 0)
            s->edges[s->n_edges++] = (struct Edge){from, node, input};
        from = node;
        text += strcspn(text, " ;") - 1;
    }
}

static bool is_a(const Search *s, const Node *node, const char *type) {
    const Collective *how = collective_of(node);
    if (how)
        return starts_with(node->type + strlen("Replicated"), type) &&
               weft_grouping_equal(how->grouping, same_text(type, "AllReduce") ? s->across : s->domain);
    return starts_with(node->type, type) && (!same_text(type, "Scale") || node_is(node, type));
}

static bool edges_hold(const Search *s, int newest) {
    for (const struct Edge *edge = s->edges; edge < s->edges + s->n_edges; edge++) {
        if (MAX(edge->from, edge->to) != newest)
            continue;
        bool holds = false;
        EACH_USE (use, s->nodes[edge->from]->out[0])
            holds |=
                use->node == s->nodes[edge->to] && (edge->input == ANY_INPUT || use->index == edge->input);
        if (!holds)
            return false;
    }
    return true;
}

static int count_matches(Search *s, const Graph *graph, int next) {
    if (next == s->n_nodes)
        return 1;
    int count = 0;
    EACH_NODE (node, graph) {
        bool fits = is_a(s, node, s->types[next]);
        for (int i = 0; i < next; i++)
            fits &= s->nodes[i] != node;
        s->nodes[next] = node;
        if (fits && edges_hold(s, next))
            count += count_matches(s, graph, next + 1);
    }
    return count;
}

/* ---- The five optimizers. In each pattern, g is the reduced shard of the gradient. ---- */

#define WEIGHT "a:Init > w:RemoteLoad > b:AllGather;"
#define ADAM                                                                                                 \
    WEIGHT "w > u:AdamVarUpdate; g > s:Scale > x:ScaledAdd > m:Accumulate; x > v:Accumulate;"                \
           "m >1 p:AdamUpdater > u; v >2 p; c:RemoteLoad > m; d:Init > c; e:RemoteLoad > v; f:Init > e;"

static const struct {
    WeftOptimizer optimizer;
    double momentum;
    const char *pattern;
} optimizers[] = {
    {{WEFT_SGD}, 0, WEIGHT "w > u:SGD0VarUpdate; g > u"},
    {{WEFT_SGD},
     0.8,
     WEIGHT "w > u:SGD1VarUpdate; g > m:Accumulate > n:SGD1AcclUpdate; m > u; v:RemoteLoad > m; c:Init > v"},
    {{WEFT_SGD, .separates_velocity = true},
     0.8,
     WEIGHT
     "w > u:SGD2VarUpdate; w > p:SGD2PartialAcclUpdate > m:Accumulate > u; g > m; v:RemoteLoad >0 p; c:Init > v"},
    {{WEFT_ADAM, .adds_decay_to_gradient = true}, 0, ADAM},
    {{WEFT_LAMB, .adds_decay_to_gradient = true}, 0, ADAM "p > q:LambSquare > r:AllReduceInplace > u"},
};

static WeftOptions *options_for(int row) {
    WeftOptions *options = new_options();
    weft_options_set_loss(options, "loss", NULL);
    weft_options_set_patterns(options, WEFT_PATTERNS_NONE);
    weft_options_set_optimizer(options, &optimizers[row].optimizer);
    weft_options_set_hyper(options, NULL, WEFT_LEARNING_RATE, 0.1, false);
    weft_options_set_hyper(options, NULL, WEFT_WEIGHT_DECAY, 0.1, false);
    if (optimizers[row].optimizer.kind == WEFT_SGD) {
        weft_options_set_hyper(options, NULL, WEFT_MOMENTUM, optimizers[row].momentum, false);
        weft_options_set_hyper(options, NULL, WEFT_DAMPENING, optimizers[row].momentum > 0 ? 0.1 : 0, false);
        weft_options_set_hyper(options, NULL, WEFT_VELOCITY_SCALING, 0.1, false);
    } else {
        weft_options_set_hyper(options, NULL, WEFT_BETA1, 0.99, false);
        weft_options_set_hyper(options, NULL, WEFT_BETA2, 0.9, false);
    }
    return options;
}

static void expect_two_matches(int row, unsigned ranks, WeftCommGroup domain, Search *search) {
    WeftOptions *options = options_for(row);
    weft_options_set_sharding(options, &(WeftSharding){true, true, 4, domain});
    Runs runs;
    MUST(run_split(&runs, (Split){ranks, 4}, MODEL, options,
                   text_tensor(ranks > 1 ? "f32[8,4,4]" : "f32[4,4,4]")));
    Arena arena = {0};
    Graph *graph;
    MUST(request_trace_stages(runs.ranks[0].request, &(StageObserver){.last = STAGE_DISTRIBUTED}, &arena,
                              &graph, &test_error));
    read_pattern(search, optimizers[row].pattern);
    ck_assert_int_eq(count_matches(search, graph, 0), 2);
    int loads = 0, stores = 0;
    EACH_NODE (node, graph) {
        loads += node_is(node, "RemoteLoadInplace");
        stores += node_is(node, "RemoteStore");
    }
    ck_assert_int_eq(stores, loads);
    arena_free(&arena);
    runs_free(&runs);
}

TEST_EACH(four_replicas, optimizers) {
    Search search = {.domain = {4, 1, 4}};
    read_pattern(&search, "g:ReduceScatter");
    expect_two_matches(row, 1, (WeftCommGroup){WEFT_GROUP_ALL}, &search);
}

TEST_EACH(two_ranks_that_each_shard_over_four_replicas, optimizers) {
    Search search = {.domain = {8, 1, 4}, .across = {8, 4, 2}};
    read_pattern(&search, "h:ReduceScatter > g:AllReduce");
    expect_two_matches(row, 2, (WeftCommGroup){WEFT_GROUP_CONSECUTIVE, 4}, &search);
}

/* ---- What else can be asked of a sharded weight ---- */

TEST(an_anchor_gives_the_whole_weight) {
    WeftOptions *options = options_for(0);
    weft_options_set_sharding(options, &(WeftSharding){true, true, 4});
    weft_options_add_anchor(options, "t1");
    Runs runs;
    MUST(run_split(&runs, (Split){2, 1}, MODEL, options, text_tensor("f32[2,4,4]")));
    assert_output(&runs, "t1", "f32[2,4] = 1 2 3 4 1 2 3 4");
    runs_free(&runs);
}

static const struct {
    const char *weights;
    WeftCommGroup groups, domain;
    const char *words;
} refusals[] = {
    {"weight w f32[4]", {0}, {WEFT_GROUP_CONSECUTIVE, 3}, "the sharding domain: 4 replicas do not make"},
    {"weight w f32[2,4]",
     {WEFT_GROUP_CONSECUTIVE, 2},
     {WEFT_GROUP_ORTHOGONAL, 2},
     "only over its own groups"},
    {"weight w f32[4]; weight Shard___w f32[1]", {0}, {0}, "reserves the name 'Shard___w'"},
};

TEST_EACH(refused, refusals) {
    WeftOptions *options = options_for(0);
    weft_options_set_sharding(options, &(WeftSharding){true, true, 4, refusals[row].domain});
    weft_options_set_variable_settings(options, "w", (WeftVariableSettings){refusals[row].groups});
    char model[256];
    snprintf(model, sizeof model, "input x f32[4]; %s; y = Mul(x, w); loss = ReduceSum(y); output loss",
             refusals[row].weights);
    Runs runs;
    MUST_FAIL(run_split(&runs, (Split){1, 4}, model, options, text_tensor("f32[4,4]")), WEFT_INVALID,
              refusals[row].words);
    runs_free(&runs);
}
