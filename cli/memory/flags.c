#include "memory/flags.h"

#include "frame/report.h"
#include <linux/magic.h>
#include <sys/vfs.h>

enum { MIB = 1 << 20 };

static size_t limit, reserved;
static const char *spill_folder, *recompute;
static Texts spilled;
static int64_t phases, virtual_graphs;

#define LIMIT_FLAG                                                                                           \
    { "memory-limit", FLAG_SIZE, &limit, "SIZE", "the most that the process may keep resident, such as 512M" }

static const Flag flags[] = {
    LIMIT_FLAG,
    {"spill-dir", FLAG_TEXT, &spill_folder, "DIR",
     "where spilled tensors go (default: $TMPDIR, or /var/tmp)"},
    {"recompute", FLAG_TEXT, &recompute, "MODE", "standard, norms or all: forward results to compute again"},
    {"spill", FLAG_LIST, &spilled, "CLASS", "weights, state or activations: keep them in the spill store"},
    {"phases", FLAG_COUNT, &phases, "N", "run in N phases, loading spilled weights one phase ahead"},
    {"virtual-graphs", FLAG_COUNT, &virtual_graphs, "N", "split the graph over N groups of workers"},
    {0},
};

typedef struct {
    const char *word;
    unsigned value;
} Choice;

static WeftStatus choose(const char *flag, const char *word, const Choice choices[3], unsigned *value,
                         WeftError *error) {
    for (int i = 0; i < 3; i++) {
        if (same_text(word, choices[i].word)) {
            *value |= choices[i].value;
            return WEFT_OK;
        }
    }
    return error_set(error, WEFT_INVALID, "--%s takes %s, %s or %s, not '%s'", flag, choices[0].word,
                     choices[1].word, choices[2].word, word);
}

void memory_reserve(Session *session, size_t bytes) {
    reserved += bytes;
    weft_options_set_memory_limit(session->options, limit, reserved);
}

void memory_limit_job(WeftTrainingSpec *spec) {
    spec->memory_limit = limit;
    spec->reserved_bytes = reserved;
}

void memory_limit_generator(WeftGeneratorSpec *spec) {
    spec->memory_limit = limit;
    spec->reserved_bytes = reserved;
}

static WeftStatus configure(Session *session, WeftError *error) {
    static const Choice modes[] = {
        {"standard", WEFT_RECOMPUTE_STANDARD}, {"norms", WEFT_RECOMPUTE_NORMS}, {"all", WEFT_RECOMPUTE_ALL}};
    static const Choice classes[] = {
        {"weights", WEFT_WEIGHTS}, {"state", WEFT_OPTIMIZER_STATE}, {"activations", WEFT_ACTIVATIONS}};
    unsigned mode = WEFT_RECOMPUTE_MARKED, spilled_classes = 0;
    if (recompute)
        TRY(choose("recompute", recompute, modes, &mode, error));
    for (size_t i = 0; i < spilled.count; i++)
        TRY(choose("spill", spilled.items[i], classes, &spilled_classes, error));
    if (spill_folder && !is_folder(spill_folder))
        return error_set(error, WEFT_INVALID, "--spill-dir: '%s' is not a folder", spill_folder);
    if (flag_was_given("memory-limit"))
        limit = MAX(limit, 1);
    weft_options_set_recomputation(session->options, mode);
    weft_options_spill_classes(session->options, spilled_classes);
    weft_options_set_spill_folder(session->options, spill_folder);
    weft_options_set_phases(session->options, (unsigned)phases);
    weft_options_set_virtual_graphs(session->options, (unsigned)virtual_graphs);
    /* What the process holds by now, and room for the code, stacks and file buffers that it has
     * yet to touch. */
    reserved = 0;
    memory_reserve(session, limit ? (peak_rss_bytes() / MIB + 5) * MIB : 0);
    return WEFT_OK;
}

static void warn_of_tmpfs(const char *folder) {
    struct statfs filesystem;
    if (folder && statfs(folder, &filesystem) == 0 && filesystem.f_type == TMPFS_MAGIC)
        say("warning: '%s' is a tmpfs, so what is spilled there still takes memory; choose a disk with --spill-dir",
            folder);
}

static void explain(const WeftMemoryReport *report) {
    AUTO_TEXTS means = {0};
    if (report->recomputed_nodes)
        texts_add(&means, "recomputing %zu nodes (%s)", report->recomputed_nodes,
                  size_label(report->recomputed_bytes).text);
    if (report->spilled_variable_bytes)
        texts_add(&means, "spilling %s of weights and optimizer state",
                  size_label(report->spilled_variable_bytes).text);
    if (report->spilled_activation_bytes)
        texts_add(&means, "spilling %s of activations", size_label(report->spilled_activation_bytes).text);
    if (report->streamed_weight_bytes)
        texts_add(&means, "reading %s of weights from the model in each run",
                  size_label(report->streamed_weight_bytes).text);
    AUTO_FREE char *all = texts_join(&means, ", ");
    if (means.count)
        say("memory: needs %s, by %s; that moves %s in each run and adds about %.0f%% to its work",
            size_label(report->needed_bytes).text, all, size_label(report->moved_bytes).text,
            100 * report->extra_time);
    else
        say("memory: needs %s, with nothing recomputed or spilled", size_label(report->needed_bytes).text);
    warn_of_tmpfs(report->spill_folder);
}

static WeftStatus start(Session *session, WeftError *error) {
    if (!limit && !recompute && !spilled.count)
        return WEFT_OK;
    if (!weft_request_schedule(session->request, NULL))
        TRY(weft_request_plan(session->request, error));
    WeftMemoryReport report = weft_request_memory_report(session->request);
    explain(&report);
    return WEFT_OK;
}

const FlagGroup memory_flags = {"Memory", flags, .configure = configure, .start = start};
const FlagGroup memory_limit_flags = {"Memory", (const Flag[]){LIMIT_FLAG, {0}}, .configure = configure,
                                      .start = start};
