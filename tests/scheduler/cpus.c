/* The default number of threads, and their teams. */
#include "pool/cpus.h"

#include "pool/teams.h"
#include "support/test.h"
#include <ftw.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <weft/scheduler.h>

static const struct {
    const char *membership;
    const char *files[2][2];
    unsigned want;
} cgroups[] = {
    {"0::/\n", {{"cpu.max", "max 100000\n"}}, UINT_MAX},
    {"0::/\n", {{"cpu.max", "150000 100000\n"}}, 2},
    {"0::/pod/app\n", {{"pod/cpu.max", "300000 100000\n"}, {"pod/app/cpu.max", "800000 100000\n"}}, 3},
    {"0::/hidden/by/the/container\n", {{"cpu.max", "5000 100000\n"}}, 1},
    {"5:cpuset:/\n4:cpu,cpuacct:/job\n0::/\n",
     {{"cpu/job/cpu.cfs_quota_us", "400000\n"}, {"cpu/job/cpu.cfs_period_us", "100000\n"}},
     4},
    {"4:cpu:/\n", {{"cpu/cpu.cfs_quota_us", "-1\n"}, {"cpu/cpu.cfs_period_us", "100000\n"}}, UINT_MAX},
    {"nonsense\n0::/\n", {{"cpu.max", ""}}, UINT_MAX},
};

static void put_file(const char *root, const char *name, const char *text) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = 0;
        mkdir(path, 0700);
    }
    FILE *file = fopen(path, "w");
    ck_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    return remove(path);
}

TEST_EACH(quotas_are_read_from_both_cgroup_versions, cgroups) {
    char root[] = "/tmp/weft-cgroup-XXXXXX", membership[PATH_MAX];
    ck_assert_ptr_nonnull(mkdtemp(root));
    snprintf(membership, sizeof membership, "%s/membership", root);
    put_file(root, "membership", cgroups[row].membership);
    for (int i = 0; i < 2 && cgroups[row].files[i][0]; i++)
        put_file(root, cgroups[row].files[i][0], cgroups[row].files[i][1]);
    unsigned quota = cgroup_cpu_quota(membership, root);
    nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    ck_assert_uint_eq(quota, cgroups[row].want);
}

TEST(affinity_is_honoured) {
    cpu_set_t before, one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ck_assert(sched_getaffinity(0, sizeof before, &before) == 0 &&
              sched_setaffinity(0, sizeof one, &one) == 0);
    ck_assert_uint_eq(weft_default_threads(), 1);
    sched_setaffinity(0, sizeof before, &before);
}

/* Two packages of two caches, each with five cores. The cores' second threads are numbered from 20. */
TEST(teams_follow_the_caches) {
    char root[] = "/tmp/weft-cpus-XXXXXX", name[64], text[32];
    ck_assert_ptr_nonnull(mkdtemp(root));
    cpu_set_t allowed[CPU_SETS] = {0};
    for (int cpu = 0; cpu < 40; cpu++) {
        int first = cpu % 20 / 5 * 5;
        snprintf(name, sizeof name, "cpu%d/cache/index3/shared_cpu_list", cpu);
        snprintf(text, sizeof text, "%d-%d,%d-%d\n", first, first + 4, first + 20, first + 24);
        put_file(root, name, text);
        snprintf(name, sizeof name, "cpu%d/topology/physical_package_id", cpu);
        put_file(root, name, first < 10 ? "0\n" : "1\n");
        if (cpu < 35)
            CPU_SET(cpu, allowed);
    }
    Cpu cpus[35];
    list_cpus(root, allowed, cpus);
    nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    ck_assert(cpus[4].number == 4 && cpus[5].number == 20 && cpus[10].number == 5 && cpus[34].number == 19);

    Team teams[7];
    uint16_t distances[7 * 7];
    ck_assert_uint_eq(form_teams(cpus, 35, NULL, NULL), 7);
    form_teams(cpus, 35, teams, distances);
    for (unsigned t = 0; t < 7; t++)
        ck_assert(teams[t].first == 5 * t && teams[t].count == 5);
    ck_assert_mem_eq(teams[3].by_distance, ((uint16_t[]){3, 2, 0, 1, 4, 5, 6}), 7 * sizeof(uint16_t));
    ck_assert_mem_eq(teams[6].by_distance, ((uint16_t[]){6, 4, 5, 0, 1, 2, 3}), 7 * sizeof(uint16_t));
}
