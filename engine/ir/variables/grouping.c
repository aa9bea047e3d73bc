/* The arithmetic of groupings, comm groups and variable settings. */
#include "base/error.h"
#include "ir/types.h"
#include <weft/replicas.h>

WeftStatus weft_grouping_make(unsigned replicas, unsigned stride, unsigned size, WeftReplicaGrouping *out,
                              WeftError *error) {
    if (!replicas || !stride || !size || replicas % ((uint64_t)stride * size))
        return error_set(error, WEFT_INVALID, "%u replicas do not make groups of %u at a stride of %u",
                         replicas, size, stride);
    *out = (WeftReplicaGrouping){replicas, size == 1 ? 1 : stride, size};
    return WEFT_OK;
}

bool weft_grouping_equal(WeftReplicaGrouping a, WeftReplicaGrouping b) {
    return a.replicas == b.replicas && a.stride == b.stride && a.size == b.size;
}

unsigned weft_grouping_count(WeftReplicaGrouping g) {
    return g.replicas / g.size;
}

unsigned weft_grouping_group_of(WeftReplicaGrouping g, unsigned replica) {
    return replica % g.stride + g.stride * (replica / (g.stride * g.size));
}

unsigned weft_grouping_index_of(WeftReplicaGrouping g, unsigned replica) {
    return replica / g.stride % g.size;
}

unsigned weft_grouping_member(WeftReplicaGrouping g, unsigned group, unsigned index) {
    return group / g.stride * g.stride * g.size + group % g.stride + index * g.stride;
}

WeftStatus weft_grouping_transpose(WeftReplicaGrouping g, WeftReplicaGrouping *out, WeftError *error) {
    if (g.stride == 1)
        return weft_grouping_make(g.replicas, g.size, g.replicas / g.size, out, error);
    if (g.stride * g.size == g.replicas)
        return weft_grouping_make(g.replicas, 1, g.stride, out, error);
    return error_set(error, WEFT_INVALID,
                     "groups of %u at a stride of %u among %u replicas have no transpose", g.size, g.stride,
                     g.replicas);
}

WeftStatus weft_comm_group_grouping(WeftCommGroup group, unsigned replicas, WeftReplicaGrouping *out,
                                    WeftError *error) {
    switch (group.type) {
    case WEFT_GROUP_ALL:
        return weft_grouping_make(replicas, 1, replicas, out, error);
    case WEFT_GROUP_NONE:
        return weft_grouping_make(replicas, 1, 1, out, error);
    case WEFT_GROUP_CONSECUTIVE:
    case WEFT_GROUP_ORTHOGONAL:
        if (!group.size || replicas % group.size)
            return error_set(error, WEFT_INVALID, "%u replicas do not make groups of %u", replicas,
                             group.size);
        return weft_grouping_make(replicas, group.type == WEFT_GROUP_ORTHOGONAL ? replicas / group.size : 1,
                                  group.size, out, error);
    }
    return error_set(error, WEFT_INVALID, "no type of comm group has the number %d", (int)group.type);
}

/* ---- Variable settings ---- */

static bool has_stride(WeftVariableSettings settings) {
    return settings.stride || settings.size;
}

bool weft_variable_settings_equal(WeftVariableSettings a, WeftVariableSettings b) {
    if (has_stride(a) != has_stride(b) || a.retrieval != b.retrieval)
        return false;
    return has_stride(a) ? a.size == b.size && (a.stride == b.stride || a.size == 1)
                         : a.comm_group.type == b.comm_group.type && a.comm_group.size == b.comm_group.size;
}

WeftStatus weft_variable_settings_comm_group(WeftVariableSettings settings, WeftCommGroup *out,
                                             WeftError *error) {
    if (has_stride(settings))
        return error_set(error, WEFT_INVALID, "these settings were made from a stride, not a comm group");
    *out = settings.comm_group;
    return WEFT_OK;
}

WeftStatus weft_variable_settings_grouping(WeftVariableSettings settings, unsigned replicas,
                                           WeftReplicaGrouping *out, WeftError *error) {
    if ((unsigned)settings.retrieval > WEFT_ALL_REPLICAS)
        return error_set(error, WEFT_INVALID, "no retrieval mode has the number %d", (int)settings.retrieval);
    if (!has_stride(settings))
        return weft_comm_group_grouping(settings.comm_group, replicas, out, error);
    return weft_grouping_make(replicas, settings.size == 1 ? MIN(settings.stride, 1) : settings.stride,
                              settings.size, out, error);
}

unsigned weft_grouping_values_returned(WeftReplicaGrouping g, WeftRetrieval retrieval) {
    return retrieval == WEFT_ALL_REPLICAS ? g.replicas : weft_grouping_count(g);
}

WeftStatus weft_grouping_shape_on_host(WeftReplicaGrouping g, const char *name, WeftShape *shape,
                                       WeftError *error) {
    if (weft_grouping_count(g) == 1)
        return WEFT_OK;
    if (shape->rank >= MAX_RANK)
        return error_set(error, WEFT_UNSUPPORTED, "'%s' has no room for an axis of groups", name);
    memmove(shape->dims + 1, shape->dims, (size_t)shape->rank++ * sizeof *shape->dims);
    shape->dims[0] = weft_grouping_count(g);
    return WEFT_OK;
}

WeftStatus weft_grouping_shape_on_replica(WeftReplicaGrouping g, const char *name, WeftShape *shape,
                                          WeftError *error) {
    unsigned groups = weft_grouping_count(g);
    if (groups == 1)
        return WEFT_OK;
    if (shape->rank < 1)
        return error_set(error, WEFT_INVALID, "'%s' needs at least one axis, to count its %u groups", name,
                         groups);
    if (shape->dims[0] != groups)
        return error_set(error, WEFT_INVALID,
                         "the first axis of '%s' should count its %u groups, but it is %s", name, groups,
                         shape_text(shape).text);
    memmove(shape->dims, shape->dims + 1, (size_t)--shape->rank * sizeof *shape->dims);
    return WEFT_OK;
}
