#include "replicas/ranks.h"

#include "replicas/mpi_module.h"
#include <dlfcn.h>
#include <libgen.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

static int64_t replicas = 1;
static bool shards;

static const MpiModule *mpi;
static WeftTransport *transport;
static FILE *real_stderr;

/* ---- What the launcher says ---- */

static long launcher_number(const char *variable) {
    const char *text = getenv(variable);
    return text ? strtol(text, NULL, 10) : 0;
}

bool is_follower(void) {
    bool joins = false;
    for (size_t i = 0; i < COUNT(current_command()->groups); i++)
        joins |= current_command()->groups[i] == &rank_flags;
    return joins && launcher_number("OMPI_COMM_WORLD_RANK") > 0;
}

/* ---- Joining ---- */

/* It lies under the program in a build tree, and otherwise where it was installed. */
static WeftStatus load_mpi(WeftError *error) {
    AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
    AUTO_FREE char *built = format_text("%s/replicas/weft-mpi.so", program ? dirname(program) : "");
    /* Open MPI's own plug-ins need its symbols to be global. */
    void *library = dlopen(access(built, F_OK) == 0 ? built : INSTALLED_MPI_MODULE, RTLD_NOW | RTLD_GLOBAL);
    mpi = library ? dlsym(library, "weft_mpi_module") : NULL;
    if (!mpi)
        return error_set(error, WEFT_UNSUPPORTED,
                         "mpirun has started this weft, which has no MPI support: %s", dlerror());
    if (mpi->version != MPI_MODULE_VERSION)
        return error_set(error, WEFT_UNSUPPORTED, "weft-mpi.so is of another version of weft");
    return WEFT_OK;
}

/* Ranks that are not bound share their machine's cores. */
static void fit_threads(Session *session) {
    int64_t threads = chosen_threads();
    cpu_set_t allowed;
    if (!launcher_number("OMPI_MCA_orte_bound_at_launch") || sched_getaffinity(0, sizeof allowed, &allowed)) {
        long neighbours = MAX(launcher_number("OMPI_COMM_WORLD_LOCAL_SIZE"), 1);
        if (!threads)
            weft_options_set_threads(session->options, (unsigned)MAX(weft_default_threads() / neighbours, 1));
    } else if (threads > CPU_COUNT(&allowed)) {
        say("warning: mpirun has bound rank %u to %d CPU%s, fewer than its %d threads; give mpirun "
            "--bind-to none, or --map-by slot:PE=%d",
            transport->rank, CPU_COUNT(&allowed), CPU_COUNT(&allowed) == 1 ? "" : "s", (int)threads,
            (int)threads);
    }
}

/* Only the streams are replaced: whatever MPI or the C library has to say still gets out. */
static WeftStatus fall_silent(WeftError *error) {
    FILE *nowhere = fopen("/dev/null", "we");
    if (!nowhere)
        return error_errno(error, "cannot open /dev/null");
    real_stderr = stderr;
    stdout = stderr = nowhere;
    return WEFT_OK;
}

static WeftStatus join_job(Session *session, WeftError *error) {
    weft_options_set_sharding(session->options, &(WeftSharding){.weights = shards, .state = shards});
    if (launcher_number("OMPI_COMM_WORLD_SIZE") < 2) {
        if (shards && replicas == 1)
            say("note: with one replica, --shard has nothing to share out");
        return WEFT_OK;
    }
    if (flag_was_given("check-finite"))
        return error_set(error, WEFT_UNSUPPORTED,
                         "--check-finite traces within one process: use --replicas in place of mpirun");
    TRY(load_mpi(error));
    TRY(mpi->join(&transport, error));
    weft_options_set_transport(session->options, transport);
    fit_threads(session);
    if (is_follower())
        return fall_silent(error);
    say("%u ranks of %d replica%s each", transport->ranks, (int)replicas, replicas == 1 ? "" : "s");
    return WEFT_OK;
}

/* A rank that fails just exits, on which mpirun ends the others. */
static WeftStatus leave_job(Session *session, WeftStatus status, WeftError *error) {
    if (transport && status == WEFT_OK)
        mpi->leave();
    if (!real_stderr || status == WEFT_OK)
        return status;
    stderr = real_stderr;
    return error_context(error, status, "rank %u", transport->rank);
}

const FlagGroup rank_flags = {
    "Sharding (start several processes with mpirun)",
    (const Flag[]){
        {"shard", FLAG_SWITCH, &shards, NULL,
         "each replica keeps a slice of the weights and optimizer state"},
        {0},
    },
    .configure = join_job,
    .finish = leave_job,
};

static WeftStatus set_replicas(Session *session, WeftError *error) {
    weft_options_set_replicas(session->options, (unsigned)replicas);
    return WEFT_OK;
}

const FlagGroup replica_flags = {
    "Replicas",
    (const Flag[]){{"replicas", FLAG_COUNT, &replicas, "N", "copies of the graph in this process"}, {0}},
    .configure = set_replicas,
};

/* ---- In the job ---- */

unsigned count_ranks(void) {
    return transport ? transport->ranks : 1;
}

WeftStatus on_any_rank(bool *flag, WeftError *error) {
    double count = *flag;
    TRY(weft_transport_sum(transport, &count, 1, error));
    *flag = count > 0;
    return WEFT_OK;
}

WeftStatus wait_for_ranks(WeftError *error) {
    return on_any_rank(&(bool){false}, error);
}
