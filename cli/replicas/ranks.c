#include "replicas/ranks.h"

#include "replicas/launcher.h"
#include "replicas/mpi_module.h"
#include <dlfcn.h>
#include <libgen.h>
#include <stdlib.h>
#include <unistd.h>

static int64_t replicas = 1, stages = 1;
static bool shards;

static const MpiModule *mpi;
static WeftTransport *transport;
static FILE *real_stderr;

bool is_follower(void) {
    bool joins = false;
    for (size_t i = 0; i < COUNT(current_command()->groups); i++)
        joins |= current_command()->groups[i] == &rank_flags;
    return joins && find_launcher().rank > 0;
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
                         "ranks need Open MPI (Debian's openmpi-bin), and a weft that was built with it: %s",
                         dlerror());
    if (mpi->version != MPI_MODULE_VERSION)
        return error_set(error, WEFT_UNSUPPORTED, "weft-mpi.so is of another version of weft");
    return WEFT_OK;
}

/* A rank that trained alone would save a model of its own, over those of the others. */
static WeftStatus connect_ranks(const Launcher *launcher, WeftError *error) {
    if (!launcher->can_join)
        return error_set(
            error, WEFT_UNSUPPORTED,
            "ranks join only under Open MPI's mpirun or `srun --mpi=pmix`; if this job is meant to "
            "train by itself, start it with `env -u %s`",
            launcher->variable);
    TRY(load_mpi(error));
    TRY(mpi->join(&transport, error));
    if ((launcher->ranks && transport->ranks != launcher->ranks) || transport->rank != launcher->rank)
        return error_set(error, WEFT_UNSUPPORTED,
                         "MPI takes it for rank %u of %u: start it with Open MPI's mpirun", transport->rank,
                         transport->ranks);
    return WEFT_OK;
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

/* Ranks that differ in this would not even get as far as comparing their options. */
static WeftStatus agree_on_stages(WeftError *error) {
    double sums[] = {(double)stages, (double)stages * (double)stages};
    TRY(weft_transport_sum(transport, sums, COUNT(sums), error));
    return sums[0] * sums[0] == sums[1] * transport->ranks
               ? WEFT_OK
               : error_set(error, WEFT_INVALID, "the ranks differ in --stages");
}

static WeftStatus join_job(Session *session, WeftError *error) {
    weft_options_set_sharding(session->options, &(WeftSharding){.weights = shards, .state = shards});
    weft_options_set_stages(session->options, (unsigned)stages);
    Launcher launcher = find_launcher();
    if (!launcher.name && stages > 1)
        return error_set(error, WEFT_INVALID, "each stage is a process: start the job with `mpirun -n %d`",
                         (int)stages);
    if (!launcher.name) {
        if (shards && replicas == 1)
            say("note: with one replica, --shard has nothing to share out");
        return WEFT_OK;
    }
    if (flag_was_given("check-finite"))
        return error_set(error, WEFT_UNSUPPORTED,
                         "--check-finite traces within one process: use --replicas in place of mpirun");
    TRY(error_context(error, connect_ranks(&launcher, error), "%s has started this process as rank %ld",
                      launcher.name, launcher.rank));
    TRY(agree_on_stages(error));
    TRY(fit_threads(transport, session->options, error));
    if (is_follower())
        return fall_silent(error);
    say("%u ranks of %d replica%s each", transport->ranks, (int)replicas, replicas == 1 ? "" : "s");
    if (shards && replicas == 1 && stages == transport->ranks)
        say("note: with one replica of each stage, --shard has nothing to share out");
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
    "Sharding and pipelining (start several processes with mpirun)",
    (const Flag[]){
        {"shard", FLAG_SWITCH, &shards, NULL,
         "each replica keeps a slice of the weights and optimizer state"},
        {"stages", FLAG_COUNT, &stages, "S",
         "each rank holds one of S stages; --accumulate gives the micro batches"},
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

void join_ranks(WeftTrainingSpec *spec, char **agreement) {
    if (!transport)
        return;
    spec->transport = transport;
    spec->agreement = *agreement = describe_command();
    spec->grace_seconds = 1; /* between mpirun's SIGTERM and its SIGKILL */
}

void announce_stages(const WeftTrainer *trainer) {
    const WeftStage *stage;
    unsigned count = 0, micro_batches = weft_trainer_micro_batches(trainer);
    for (; (stage = weft_trainer_stage(trainer, count)); count++)
        say("stage %u, from %s: %.0f%% of the work, %s of weights and state%s%s%s", count,
            name_label(stage->first_node).text, 100 * stage->share_of_time,
            size_label(stage->resident_bytes).text, count ? "; " : "",
            count ? size_label(stage->arriving_bytes).text : "",
            count ? " arrive with each micro batch" : "");
    if (count > micro_batches)
        say("note: with %u micro batch%s, stages wait for %.0f%% of the time; --accumulate gives more",
            micro_batches, micro_batches == 1 ? "" : "es", 100.0 * (count - 1) / (micro_batches + count - 1));
}
