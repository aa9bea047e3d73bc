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

/* ---- Flags ---- */

/* Calls `visit` for each flag of the command. */
static void visit_flags(void (*visit)(const Flag *flag, void *context), void *context) {
    const Command *command = current_command();
    for (const Flag *flag = command->flags; flag && flag->name; flag++)
        visit(flag, context);
    for (size_t i = 0; i < COUNT(command->groups) && command->groups[i]; i++)
        for (const Flag *flag = command->groups[i]->flags; flag && flag->name; flag++)
            visit(flag, context);
}

static void find_threads(const Flag *flag, void *threads) {
    if (same_text(flag->name, "threads"))
        *(int64_t *)threads = *(const int64_t *)flag->value;
}

/* These concern one machine, or name files whose contents are compared instead. */
static bool may_differ(const char *flag) {
    static const char *const names[] = {"threads",     "isa",       "input",  "target", "eval-input",
                                        "eval-target", "spill-dir", "log",    "json",   "memory-limit",
                                        "trace",       "profile",   "record", "serve",  "wait"};
    for (size_t i = 0; i < COUNT(names); i++)
        if (same_text(flag, names[i]))
            return true;
    return false;
}

static char *flag_setting(const Flag *flag) {
    switch (flag->kind) {
    case FLAG_SWITCH:
    case FLAG_OUTPUT:
        return format_text("%s", flag_was_given(flag->name) ? "given" : "not given");
    case FLAG_TEXT:
        return format_text("%s", *(const char **)flag->value ? *(const char **)flag->value : "not given");
    case FLAG_LIST:
        return texts_join(flag->value, ", ");
    case FLAG_NUMBER:
        return flag_was_given(flag->name) ? format_text("%.15g", *(double *)flag->value)
                                          : format_text("not given");
    case FLAG_SIZE:
        return format_text("%zu", *(size_t *)flag->value);
    default:
        return format_text("%lld", (long long)*(int64_t *)flag->value);
    }
}

static void describe_flag(const Flag *flag, void *lines) {
    AUTO_FREE char *setting = flag_setting(flag);
    if (!may_differ(flag->name))
        texts_add(lines, "--%s %s", flag->name, setting);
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
        return fail(error, WEFT_UNSUPPORTED, "mpirun has started this weft, which has no MPI support: %s",
                    dlerror());
    if (mpi->version != MPI_MODULE_VERSION)
        return fail(error, WEFT_UNSUPPORTED, "weft-mpi.so is of another version of weft");
    return WEFT_OK;
}

/* Ranks that are not bound share their machine's cores. */
static void fit_threads(Session *session) {
    int64_t threads = 0;
    visit_flags(find_threads, &threads);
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
        return fail_errno(error, "cannot open /dev/null");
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
        return fail(error, WEFT_UNSUPPORTED,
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
    return fail_within(error, status, "rank %u", transport->rank);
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

/* ---- Agreeing ---- */

unsigned count_ranks(void) {
    return transport ? transport->ranks : 1;
}

WeftStatus on_any_rank(bool *flag, WeftError *error) {
    double count = *flag;
    TRY(weft_transport_sum(transport, &count, 1, error));
    *flag = count > 0;
    return WEFT_OK;
}

WeftStatus require_ranks_agree(const Session *session, const char *job, WeftError *error) {
    AUTO_TEXTS lines = {0};
    visit_flags(describe_flag, &lines);
    texts_add(&lines, "%s", job);
    AUTO_FREE char *all = texts_join(&lines, "\n");
    return weft_trainer_check_ranks(session->trainer, all, error);
}
