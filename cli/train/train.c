/* weft train: from flags to a job of libweft-job. */
#include "commands.h"
#include "images/images.h"
#include "tables/flags.h"
#include "train/monitor.h"
#include "train/training.h"

#include <stdlib.h>

static int64_t batch, steps, epochs = 1, checkpoint_every, score_every, patience;
static bool no_shuffle, resume, new_data, dry_run;
static const char *save, *checkpoint, *log_path, *held_out_target, *keep_best;
static double holdout;
static Texts held_out_inputs;

/* The job checks its description too, but cannot name flags. */
static WeftStatus check_flags(WeftError *error) {
    bool saves = save || flag_was_given("save-adapter");
    const struct {
        bool is_broken;
        const char *message;
    } rules[] = {
        {!chosen_loss(),
         "training needs --loss: a tensor of the model, or a built-in loss such as cross-entropy or mse"},
        {flag_was_given("steps") && flag_was_given("epochs"), "give --steps or --epochs, not both"},
        {(resume || checkpoint_every) && !checkpoint && !saves,
         "--resume and --checkpoint-every need --checkpoint or --save"},
        {new_data && !resume, "--new-data needs --resume"},
        {held_out_target && !held_out_inputs.count, "--eval-target needs --eval-input"},
        {(score_every || keep_best || patience) && holdout == 0 && !held_out_inputs.count,
         "--eval-every, --keep-best and --patience need --holdout or --eval-input"},
        {keep_best && !saves && !patience, "--keep-best needs --save"},
    };
    for (size_t i = 0; i < COUNT(rules); i++)
        if (rules[i].is_broken)
            return error_set(error, WEFT_INVALID, "%s", rules[i].message);
    return WEFT_OK;
}

static const char *figure_name(size_t index) {
    return weft_figure_name((WeftFigure)index);
}

static WeftStatus choose_figure(WeftFigure *out, WeftError *error) {
    const char *names[WEFT_N_FIGURES];
    for (*out = 0; *out < WEFT_N_FIGURES; ++*out)
        if (same_text(names[*out] = weft_figure_name(*out), keep_best ? keep_best : "loss"))
            return WEFT_OK;
    return error_set(error, WEFT_INVALID, "--keep-best takes one of %s; not '%s'",
                     names_label(names, COUNT(names)).text, keep_best);
}

static WeftStatus describe_job(const Session *session, WeftTrainingSpec *spec, WeftError *error) {
    TRY(check_flags(error));
    *spec = (WeftTrainingSpec){
        .optimizer = chosen_optimizer(),
        .epochs = flag_was_given("steps") ? 0 : (uint64_t)epochs,
        .steps = (uint64_t)steps,
        .seed = session->seed,
        .keeps_order = no_shuffle,
        .holdout = holdout,
        .held_out_data = session_data(session, &held_out_inputs),
        .evaluate_every = (uint64_t)score_every,
        .keeps_best = (save || flag_was_given("save-adapter")) && (keep_best || patience),
        .patience = (unsigned)patience,
        .save = save,
        .checkpoint = checkpoint,
        .checkpoint_every = (uint64_t)checkpoint_every,
        .resumes = resume,
        .accepts_new_data = new_data,
        .recorder = chosen_recorder(),
    };
    spec->held_out_data.target = held_out_target;
    memory_limit_job(spec);
    TRY(describe_adapters(spec, error));
    TRY(chosen_schedule(&spec->schedule, error));
    TRY(choose_figure(&spec->watched, error));
    TRY(session_job(session, &spec->job, error));
    spec->job.batch = (size_t)batch;
    return WEFT_OK;
}

static WeftStatus open_and_run(Session *session, Monitor *monitor, char **agreement, WeftError *error) {
    WeftTrainingSpec spec;
    TRY(describe_job(session, &spec, error));
    join_ranks(&spec, agreement);
    monitor_attach(monitor, &spec);
    if (!dry_run && !session->inputs.count)
        return error_set(error, WEFT_INVALID, "training needs data: give --input");
    TRY(weft_training_open(&spec, &session->training, error));
    monitor->training = session->training;
    session->program = weft_trainer_program(weft_training_trainer(session->training));
    session->request = weft_trainer_request(weft_training_trainer(session->training));
    announce_stages(weft_training_trainer(session->training));
    TRY(session_start(session, error));
    if (dry_run)
        print_weights(session);
    TRY(announce_weights(session->program, error));
    if (dry_run)
        return WEFT_OK;
    if (!save && !checkpoint && !spec.save_adapter)
        say("note: without --save or --checkpoint, the new weights are not kept");
    return monitor_finish(monitor, &spec, session->json, weft_training_run(session->training, error), error);
}

static WeftStatus train(const Texts *operands, WeftError *error) {
    Session session;
    Monitor monitor = {.log_path = log_path};
    AUTO_FREE char *agreement = NULL;
    WeftStatus status = session_load(&session, operands->items[0], error);
    if (status == WEFT_OK)
        status = open_and_run(&session, &monitor, &agreement, error);
    return session_close(&session, status, error);
}

const Command train_command = {
    .name = "train",
    .operands = "MODEL",
    .summary = "Train a model's weights on arrays, tables, text or images",
    .examples =
        "  weft train cnn.onnx --input images.npy --loss cross-entropy --target labels.npy --holdout 0.1 --save out.onnx\n"
        "  weft train five.onnx --input photos --loss cross-entropy --train-only head --save tuned.onnx\n"
        "  weft train smollm2 --input book.txt --loss next-token --lora 8 --holdout 0.1 --save tuned\n"
        "  weft train model.onnx --input data.npz --loss loss --steps 9000 --checkpoint job.ckpt --resume\n",
    .flags =
        (const Flag[]){
            {"batch", FLAG_COUNT, &batch, "N",
             "samples for each update, in total (default: 32, or 8 for next-token)"},
            {"epochs", FLAG_COUNT, &epochs, "N", "passes over the data (default: 1)"},
            {"steps", FLAG_NATURAL, &steps, "N", "updates, in place of --epochs"},
            {"no-shuffle", FLAG_SWITCH, &no_shuffle, NULL, "take the samples in their own order"},
            {"save", FLAG_MODEL, &save, "OUT.onnx",
             "write the model with its new weights; for next-token, a folder gets all that generating needs"},
            {"checkpoint", FLAG_OUTPUT, &checkpoint, "FILE",
             "keep weights, optimizer state and position here"},
            {"checkpoint-every", FLAG_COUNT, &checkpoint_every, "N",
             "every N steps, besides every five minutes and at the end"},
            {"resume", FLAG_SWITCH, &resume, NULL,
             "go on from the checkpoint, up to the same total of steps"},
            {"new-data", FLAG_SWITCH, &new_data, NULL, "resume even though samples or labels have changed"},
            {"log", FLAG_OUTPUT, &log_path, "FILE", "one line of JSON for each update"},
            {"holdout", FLAG_NUMBER, &holdout, "FRACTION", "set some samples aside, to judge the model on"},
            {"eval-input", FLAG_LIST, &held_out_inputs, "X",
             "or take those samples from here, as --input does"},
            {"eval-target", FLAG_TEXT, &held_out_target, "FILE", "and their target from here"},
            {"eval-every", FLAG_COUNT, &score_every, "N", "report every N steps (default: each epoch)"},
            {"keep-best", FLAG_TEXT, &keep_best, "FIGURE", "save the weights with the best held-out figure",
             .choice = figure_name},
            {"patience", FLAG_COUNT, &patience, "N",
             "stop after N reports that are no better, and save the best"},
            {"dry-run", FLAG_SWITCH, &dry_run, NULL, "list the weights and the memory needed, and stop"},
            {0},
        },
    .groups = {&rank_flags, &replica_flags, &input_flags, &image_flags, &augmentation_flags, &table_flags,
               &scaling_flags, &language_flags, &adapter_flags, &lora_flags, &loss_flags, &loss_setting_flags,
               &optimizer_flags, &rate_schedule_flags, &compile_flags, &schedule_flags, &memory_flags,
               &watch_flags, &json_flags},
    .run = train,
};
