#include "replicas/launcher.h"

#include "base/hash.h"
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

static long number_in(const char *variable) {
    const char *text = getenv(variable);
    return text ? strtol(text, NULL, 10) : 0;
}

/* The innermost comes first: mpirun may itself have started its daemons with srun. A batch script of Slurm
 * has SLURM_NTASKS, but is no step and has no rank. */
Launcher find_launcher(void) {
    static const struct {
        const char *name, *ranks, *rank;
    } known[] = {
        {"mpirun", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"},
        {"a launcher of MPICH's kind", "PMI_SIZE", "PMI_RANK"},
        {"MVAPICH's launcher", "MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_RANK"},
        {"srun", "SLURM_STEP_NUM_TASKS", "SLURM_PROCID"},
        {"torchrun", "WORLD_SIZE", "RANK"},
    };
    bool has_pmix = getenv("PMIX_RANK");
    for (size_t i = 0; i < COUNT(known); i++) {
        long ranks = number_in(known[i].ranks);
        if (ranks == 1)
            return (Launcher){0};
        if (ranks > 1)
            return (Launcher){known[i].name, known[i].ranks, number_in(known[i].rank), ranks,
                              i == 0 || has_pmix};
    }
    return has_pmix ? (Launcher){"a PMIx launcher", "PMIX_RANK", number_in("PMIX_RANK"), .can_join = true}
                    : (Launcher){0};
}

/* Launchers tell of their binding each in its own way, or not at all, so the ranks compare their CPUs. */
WeftStatus fit_threads(WeftTransport *transport, WeftOptions *options, WeftError *error) {
    char host[256] = "";
    cpu_set_t allowed;
    CPU_ZERO(&allowed);
    gethostname(host, sizeof host - 1);
    sched_getaffinity(0, sizeof allowed, &allowed);
    AUTO_FREE double *places = allocate(transport->ranks, sizeof *places);
    Hash place = hash_bytes(hash_text((Hash){0}, host), &allowed, sizeof allowed);
    places[transport->rank] = (double)(place.low >> 12); /* which a double holds exactly */
    TRY(weft_transport_sum(transport, places, transport->ranks, error));

    unsigned neighbours = 0;
    for (unsigned i = 0; i < transport->ranks; i++)
        neighbours += places[i] == places[transport->rank];
    int threads = (int)chosen_threads(), cpus = CPU_COUNT(&allowed);
    if (!threads)
        weft_options_set_threads(options, MAX(weft_default_threads() / MAX(neighbours, 1), 1));
    else if (cpus && threads > cpus && cpus < sysconf(_SC_NPROCESSORS_ONLN))
        say("warning: rank %u is bound to %d CPU%s, fewer than its %d threads; give mpirun --bind-to none, or "
            "--map-by slot:PE=%d",
            transport->rank, cpus, cpus == 1 ? "" : "s", threads, threads);
    return WEFT_OK;
}
