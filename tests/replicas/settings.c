/* Groupings and variable settings. The first fourteen tests assert what PopART's tests of VariableSettings
 * do. */
#include "ir/types.h"
#include "support/text_model.h"
#include <weft/replicas.h>

#define STRIDED(s, ...)                                                                                      \
    { .stride = (s), .size = __VA_ARGS__ } /* the size, and perhaps a mode */

static WeftReplicaGrouping among_eight(WeftVariableSettings settings) {
    WeftReplicaGrouping grouping;
    MUST(weft_variable_settings_grouping(settings, 8, &grouping, &test_error));
    return grouping;
}

static void assert_grouping(WeftReplicaGrouping got, unsigned replicas, unsigned stride, unsigned size) {
    ck_assert_msg(weft_grouping_equal(got, (WeftReplicaGrouping){replicas, stride, size}),
                  "it is (%u, %u, %u)", got.replicas, got.stride, got.size);
}

static const WeftVariableSettings usual = {0}, all_eight = STRIDED(1, 8), pairs_4_apart = STRIDED(4, 2),
                                  pairs_2_apart = STRIDED(2, 2);

/* As a program of eight replicas gives them back. */
static WeftVariableSettings read_back(WeftVariableSettings given) {
    WeftModel *model = text_model("input x f32[2]; weight w f32[2] = 1; y = Add(x, w); output y");
    WeftOptions *options;
    WeftProgram *program;
    MUST(weft_options_new(&options, &test_error));
    weft_options_set_replicas(options, 8);
    weft_options_set_variable_settings(options, "w", given);
    MUST(weft_compile(model, options, &program, &test_error));
    WeftVariableSettings held = {.retrieval = !given.retrieval};
    MUST(weft_program_variable_settings(program, "w", &held, &test_error));
    MUST_FAIL(weft_program_variable_settings(program, "x", &given, &test_error), WEFT_INVALID,
              "no initializer");
    weft_program_free(program);
    weft_options_free(options);
    weft_model_free(model);
    return held;
}

TEST(settings_keep_their_grouping_and_mode) {
    WeftVariableSettings once = read_back(all_eight);
    assert_grouping(among_eight(once), 8, 1, 8);
    ck_assert_int_eq(once.retrieval, WEFT_ONE_PER_GROUP);
    WeftVariableSettings on_all = read_back((WeftVariableSettings)STRIDED(1, 8, WEFT_ALL_REPLICAS));
    assert_grouping(among_eight(on_all), 8, 1, 8);
    ck_assert_int_eq(on_all.retrieval, WEFT_ALL_REPLICAS);
}

TEST(both_forms_give_a_grouping) {
    assert_grouping(among_eight(all_eight), 8, 1, 8);
    assert_grouping(among_eight(usual), 8, 1, 8);
}

TEST(the_comm_group_is_given_back) {
    WeftCommGroup group = {WEFT_GROUP_NONE, 5};
    MUST(weft_variable_settings_comm_group(usual, &group, &test_error));
    ck_assert(group.type == WEFT_GROUP_ALL && group.size == 0);
}

TEST(settings_with_a_stride_have_no_comm_group) {
    MUST_FAIL(weft_variable_settings_comm_group(all_eight, &(WeftCommGroup){0}, &test_error), WEFT_INVALID,
              "not a comm group");
}

TEST(the_mode_decides_how_many_values_return) {
    WeftReplicaGrouping grouping = among_eight(pairs_4_apart);
    ck_assert_uint_eq(weft_grouping_values_returned(grouping, WEFT_ONE_PER_GROUP), 4);
    ck_assert_uint_eq(weft_grouping_values_returned(grouping, WEFT_ALL_REDUCE_REPLICAS), 4);
    ck_assert_uint_eq(weft_grouping_values_returned(grouping, WEFT_ALL_REPLICAS), 8);
}

TEST(group_count) {
    ck_assert_uint_eq(weft_grouping_count(among_eight(pairs_4_apart)), 4);
}

TEST(stride) {
    ck_assert_uint_eq(among_eight(pairs_4_apart).stride, 4);
}

TEST(group_size) {
    ck_assert_uint_eq(among_eight(pairs_4_apart).size, 2);
}

TEST(group_representative) {
    ck_assert_uint_eq(weft_grouping_member(among_eight(pairs_2_apart), 2, 0), 4);
}

static const struct {
    WeftVariableSettings settings;
    Shape on_host, on_replica;
} shapes[] = {
    {STRIDED(1, 8), {0}, {0}},
    {STRIDED(1, 8), {1, {1}}, {1, {1}}},
    {STRIDED(1, 8), {2, {4, 2}}, {2, {4, 2}}},
    {STRIDED(1, 4), {1, {2}}, {0}},
    {STRIDED(1, 4), {2, {2, 3}}, {1, {3}}},
};

TEST_EACH(shape_on_replica, shapes) {
    Shape shape = shapes[row].on_host;
    MUST(weft_grouping_shape_on_replica(among_eight(shapes[row].settings), "", &shape, &test_error));
    ck_assert(shape_equal(&shape, &shapes[row].on_replica));
}

TEST(a_shape_must_count_the_groups) {
    WeftReplicaGrouping halves = {8, 1, 4};
    MUST_FAIL(weft_grouping_shape_on_replica(halves, "foo", &SCALAR_SHAPE, &test_error), WEFT_INVALID,
              "'foo' needs at least one axis");
    MUST_FAIL(weft_grouping_shape_on_replica(halves, "foo", &SHAPE(3), &test_error), WEFT_INVALID,
              "the first axis of 'foo' should count its 2 groups, but it is [3]");
}

TEST_EACH(shape_on_host, shapes) {
    Shape shape = shapes[row].on_replica;
    MUST(weft_grouping_shape_on_host(among_eight(shapes[row].settings), "", &shape, &test_error));
    ck_assert(shape_equal(&shape, &shapes[row].on_host));
}

TEST(groups) {
    static const unsigned wanted[4][2] = {{0, 2}, {1, 3}, {4, 6}, {5, 7}};
    WeftReplicaGrouping grouping = among_eight(pairs_2_apart);
    ck_assert_uint_eq(weft_grouping_count(grouping), 4);
    for (unsigned group = 0; group < 4; group++)
        for (unsigned index = 0; index < 2; index++) {
            ck_assert_uint_eq(weft_grouping_member(grouping, group, index), wanted[group][index]);
            ck_assert_uint_eq(weft_grouping_group_of(grouping, wanted[group][index]), group);
            ck_assert_uint_eq(weft_grouping_index_of(grouping, wanted[group][index]), index);
        }
}

static const struct {
    WeftVariableSettings a, b;
    bool are_equal;
} comparisons[] = {
    {{{WEFT_GROUP_ALL}}, {{WEFT_GROUP_ALL}}, true},
    {{{WEFT_GROUP_ALL}}, STRIDED(1, 8), false},
    {{.retrieval = WEFT_ONE_PER_GROUP}, {.retrieval = WEFT_ALL_REPLICAS}, false},
    {STRIDED(1, 8), STRIDED(1, 8), true},
    {STRIDED(1, 8, WEFT_ONE_PER_GROUP), STRIDED(1, 8, WEFT_ALL_REPLICAS), false},
    {{{WEFT_GROUP_ALL, 0}}, {{WEFT_GROUP_ALL, 2}}, false},
    {STRIDED(4, 1), STRIDED(1, 1), true},
};

TEST_EACH(equality, comparisons) {
    ck_assert(weft_variable_settings_equal(comparisons[row].a, comparisons[row].b) ==
              comparisons[row].are_equal);
    ck_assert(weft_variable_settings_equal(comparisons[row].b, comparisons[row].a) ==
              comparisons[row].are_equal);
}

/* ---- Groupings ---- */

TEST(an_orthogonal_group_has_its_size_as_members) {
    assert_grouping(among_eight((WeftVariableSettings){{WEFT_GROUP_ORTHOGONAL, 2}}), 8, 4, 2);
    assert_grouping(among_eight((WeftVariableSettings){{WEFT_GROUP_CONSECUTIVE, 2}}), 8, 1, 2);
    assert_grouping(among_eight((WeftVariableSettings){{WEFT_GROUP_NONE}}), 8, 1, 1);
}

TEST(groups_must_divide_the_replicas) {
    WeftReplicaGrouping grouping;
    MUST_FAIL(weft_grouping_make(8, 3, 1, &grouping, &test_error), WEFT_INVALID, "at a stride of 3");
    MUST_FAIL(weft_grouping_make(8, 1, 0, &grouping, &test_error), WEFT_INVALID, "groups of 0");
    MUST_FAIL(weft_comm_group_grouping((WeftCommGroup){WEFT_GROUP_ORTHOGONAL, 3}, 8, &grouping, &test_error),
              WEFT_INVALID, "8 replicas do not make groups of 3");
    MUST_FAIL(weft_comm_group_grouping((WeftCommGroup){4}, 8, &grouping, &test_error), WEFT_INVALID,
              "number 4");
    MUST(weft_grouping_make(8, 4, 1, &grouping, &test_error));
    assert_grouping(grouping, 8, 1, 1);
}

TEST(transposes) {
    static const WeftReplicaGrouping pairs[][2] = {{{8, 1, 8}, {8, 1, 1}}, {{8, 1, 4}, {8, 4, 2}}};
    WeftReplicaGrouping got;
    for (size_t i = 0; i < 2 * COUNT(pairs); i++) {
        MUST(weft_grouping_transpose(pairs[i / 2][i % 2], &got, &test_error));
        ck_assert(weft_grouping_equal(got, pairs[i / 2][1 - i % 2]));
    }
    MUST_FAIL(weft_grouping_transpose((WeftReplicaGrouping){8, 2, 2}, &got, &test_error), WEFT_INVALID,
              "no transpose");
}
