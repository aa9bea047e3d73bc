#include "pool/cpus.h"

#include "base/common.h"
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <weft/scheduler.h>

void numbers_in_file(const char *folder, const char *name, long long *first, long long *second) {
    char path[2 * PATH_MAX], line[64] = "", *rest;
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (file) {
        if (!fgets(line, sizeof line, file))
            line[0] = 0;
        fclose(file);
    }
    *first = strtoll(line, &rest, 10);
    *second = strtoll(rest, NULL, 10);
}

static unsigned quota_in(const char *folder, bool unified) {
    long long quota, period, none;
    if (unified) {
        numbers_in_file(folder, "cpu.max", &quota, &period);
    } else {
        numbers_in_file(folder, "cpu.cfs_quota_us", &quota, &none);
        numbers_in_file(folder, "cpu.cfs_period_us", &period, &none);
    }
    return quota > 0 && period > 0 ? MIN((quota - 1) / period + 1, UINT_MAX) : UINT_MAX;
}

/* Missing folders are no obstacle: a container may see its own cgroup at the root whatever the path says. */
static unsigned tightest_quota(const char *root, bool unified, const char *cgroup) {
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s%s%s", root, unified ? "" : "/cpu", cgroup);
    unsigned tightest = UINT_MAX;
    for (char *end = strchr(folder, 0); end && end >= folder + strlen(root); end = strrchr(folder, '/')) {
        *end = 0;
        unsigned quota = quota_in(folder, unified);
        tightest = MIN(tightest, quota);
    }
    return tightest;
}

static bool lists_cpu(char *controllers) {
    for (char *name; (name = strsep(&controllers, ","));)
        if (same_text(name, "cpu"))
            return true;
    return false;
}

unsigned cgroup_cpu_quota(const char *membership, const char *root) {
    unsigned tightest = UINT_MAX;
    FILE *file = fopen(membership, "re");
    if (!file)
        return tightest;
    for (char line[PATH_MAX]; fgets(line, sizeof line, file);) {
        char *rest = line; /* number:controllers:path, where version 2 lists no controllers */
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":"), *cgroup = strsep(&rest, "\n");
        bool unified = cgroup && !*controllers;
        unsigned quota =
            unified || (cgroup && lists_cpu(controllers)) ? tightest_quota(root, unified, cgroup) : UINT_MAX;
        tightest = MIN(tightest, quota);
    }
    fclose(file);
    return tightest;
}

unsigned weft_default_threads(void) {
    cpu_set_t allowed[4]; /* 4,096 processors */
    unsigned affinity =
        sched_getaffinity(0, sizeof allowed, allowed) == 0 ? CPU_COUNT_S(sizeof allowed, allowed) : 1;
    unsigned quota = cgroup_cpu_quota("/proc/self/cgroup", "/sys/fs/cgroup");
    return MIN(affinity, quota);
}
