#include "pool/teams.h"

#include "pool/cpus.h"
#include <stdio.h>
#include <stdlib.h>

static int first_number(const char *folder, int cpu, const char *name) {
    char path[64];
    long long first, second;
    snprintf(path, sizeof path, "cpu%d/%s", cpu, name);
    numbers_in_file(folder, path, &first, &second);
    return (int)first;
}

static int neighbours_together(const void *left, const void *right) {
    const Cpu *a = left, *b = right;
    return a->package != b->package ? a->package - b->package
           : a->cache != b->cache   ? a->cache - b->cache
                                    : a->number - b->number;
}

/* A last-level cache goes by the first processor that shares it. */
void list_cpus(const char *folder, const cpu_set_t allowed[CPU_SETS], Cpu *cpus) {
    size_t count = 0;
    for (int cpu = 0; cpu < CPU_SETS * CPU_SETSIZE; cpu++)
        if (CPU_ISSET_S(cpu, CPU_SETS * sizeof *allowed, allowed))
            cpus[count++] = (Cpu){cpu, first_number(folder, cpu, "cache/index3/shared_cpu_list"),
                                  first_number(folder, cpu, "topology/physical_package_id")};
    qsort(cpus, count, sizeof *cpus, neighbours_together);
}

static int distance(const Team *a, const Team *b) {
    return a == b ? 0 : a->package != b->package ? 3 : a->cache != b->cache ? 2 : 1;
}

/* Among equals each team starts with the next, so that they do not all turn to the same one. */
static void rank_teams(Team *teams, unsigned n_teams, uint16_t *next) {
    for (unsigned t = 0; t < n_teams; t++) {
        teams[t].by_distance = next;
        for (int far = 0; far <= 3; far++)
            for (unsigned i = 0; i < n_teams; i++)
                if (distance(&teams[t], &teams[(t + i) % n_teams]) == far)
                    *next++ = (uint16_t)((t + i) % n_teams);
    }
}

unsigned form_teams(const Cpu *cpus, unsigned threads, Team *teams, uint16_t *distances) {
    unsigned n_teams = 0;
    for (unsigned first = 0, sharers; first < threads; first += sharers) {
        Cpu like = cpus ? cpus[first] : (Cpu){0};
        for (sharers = 1; first + sharers < threads; sharers++)
            if (cpus &&
                (cpus[first + sharers].cache != like.cache || cpus[first + sharers].package != like.package))
                break;
        unsigned parts = CEIL_DIV(sharers, BENCH_PLACES);
        for (unsigned i = 0; teams && i < parts; i++)
            teams[n_teams + i] = (Team){.first = first + sharers * i / parts,
                                        .count = sharers * (i + 1) / parts - sharers * i / parts,
                                        .cache = like.cache,
                                        .package = like.package};
        n_teams += parts;
    }
    if (teams)
        rank_teams(teams, n_teams, distances);
    return n_teams;
}
