/* weft train: from flags and files to a job. */
#include "commands.h"
#include "images/images.h"
#include "memory/flags.h"
#include "train/job.h"

enum { USUAL_BATCH = 32 };

static int64_t batch, steps, epochs = 1, checkpoint_every, score_every;
static bool no_shuffle, resume, dry_run;
static const char *save, *checkpoint, *log_path, *held_out_target;
static double holdout;
static Texts held_out_inputs;

static WeftStatus check_flags(WeftError *error) {
    const char *fault =
        !chosen_loss() ? "training needs --loss: a tensor of the model, or cross-entropy, mse or l1"
        : flag_was_given("steps") && flag_was_given("epochs") ? "give --steps or --epochs, not both"
        : (resume || checkpoint_every) && !checkpoint ? "--resume and --checkpoint-every need --checkpoint"
        : holdout >= 1                                ? "--holdout takes a fraction below 1"
        : holdout > 0 && held_out_inputs.count        ? "give --holdout or --eval-input, not both"
        : held_out_target && !held_out_inputs.count   ? "--eval-target needs --eval-input"
        : score_every && holdout == 0 && !held_out_inputs.count
            ? "--eval-every needs --holdout or --eval-input"
            : NULL;
    return fault ? error_set(error, WEFT_INVALID, "%s", fault) : WEFT_OK;
}

/* ---- Data ---- */

static WeftStatus open_held_out(Job *job, WeftError *error) {
    Session *session = job->session;
    WeftDataset *dataset;
    if (held_out_target)
        texts_add(&held_out_inputs, "%s=%s", weft_model_target_name(session->model), held_out_target);
    TRY(error_context(error, session_dataset(session, &held_out_inputs, &dataset, error),
                      "--eval-input and --eval-target"));
    job->held_out = all_samples(dataset);
    return WEFT_OK;
}

static WeftStatus open_data(Job *job, WeftError *error) {
    WeftDataset *dataset;
    TRY(session_dataset(job->session, &job->session->inputs, &dataset, error));
    job->training = all_samples(dataset);
    if (holdout == 0)
        return held_out_inputs.count ? open_held_out(job, error) : WEFT_OK;
    size_t held = (size_t)(holdout * (double)dataset->count + 0.5), kept = dataset->count - held;
    if (!held || !kept)
        return error_set(error, WEFT_INVALID, "--holdout %g of %zu samples leaves one side empty", holdout,
                         dataset->count);
    job->training = (Samples){dataset, 0, kept, .is_scattered = true};
    job->held_out = (Samples){dataset, kept, held, .is_scattered = true};
    return WEFT_OK;
}

static void close_data(Job *job) {
    if (job->held_out.dataset != job->training.dataset)
        weft_dataset_free(job->held_out.dataset);
    weft_dataset_free(job->training.dataset);
}

/* ---- The batch ---- */

/* A model that declares a batch either turns out to take any, or gets that many samples at a time. */
static WeftStatus fit_declared_batch(Job *job, size_t declared, WeftError *error) {
    Session *session = job->session;
    if (job->batch == declared && job->training.count % declared == 0 && job->held_out.count % declared == 0)
        return WEFT_OK;
    if (batch_can_be_freed(session->model, &job->training, declared)) {
        say("the model declares batches of %zu, but takes any", declared);
        weft_options_free_batch(session->options, true);
        return WEFT_OK;
    }
    if (job->batch % declared)
        return error_set(error, WEFT_INVALID,
                         "the model takes only batches of %zu, so --batch must be a multiple of that",
                         declared);
    if (job->training.count < declared || (job->held_out.count && job->held_out.count < declared))
        return error_set(error, WEFT_INVALID, "the model takes only batches of %zu, and the data has fewer",
                         declared);
    if (job->training.count % declared || job->held_out.count % declared)
        say("the model takes only batches of %zu: each epoch leaves out %zu, and the held-out set %zu",
            declared, job->training.count % declared, job->held_out.count % declared);
    if (job->batch == declared)
        return WEFT_OK;
    say("the model takes only batches of %zu, so their gradients are accumulated", declared);
    WeftOptimizer optimizer = chosen_optimizer();
    optimizer.accumulation = (unsigned)(job->batch / declared);
    weft_options_set_optimizer(session->options, &optimizer);
    return WEFT_OK;
}

static WeftStatus size_batches(Job *job, WeftError *error) {
    size_t declared = weft_trainer_fixed_batch(job->session->trainer), unit = MAX(declared, 1);
    job->batch = batch ? (size_t)batch : (USUAL_BATCH + unit - 1) / unit * unit;
    memory_reserve(job->session,
                   (job->held_out.count ? 2 : 1) * job->batch * sample_bytes(job->training.dataset));
    if (declared)
        TRY(fit_declared_batch(job, declared, error));
    TRY(session_make_trainer(job->session, error));
    job->usable =
        job->training.count - job->training.count % MAX(weft_trainer_fixed_batch(job->session->trainer), 1);
    job->total_steps = flag_was_given("steps") ? (uint64_t)steps : (uint64_t)epochs * steps_per_epoch(job);
    return WEFT_OK;
}

static WeftStatus prepare_and_run(Job *job, const char *path, WeftError *error) {
    Session *session = job->session;
    TRY(session_load(session, path, error));
    TRY(check_flags(error));
    TRY(session_prepare_data(session, WEFT_FOR_TRAINING, error));
    TRY(session_make_trainer(session, error));
    bool has_data = !dry_run || session->inputs.count;
    if (has_data) {
        TRY(open_data(job, error));
        TRY(size_batches(job, error));
        TRY(error_context(error, job_plan(job, error), "%s", path));
    }
    TRY(session_start(session, error));
    if (dry_run)
        print_weights(session);
    TRY(announce_weights(session->program, error));
    if (!dry_run && !save && !checkpoint)
        say("note: without --save or --checkpoint, the new weights are not kept");
    return dry_run ? WEFT_OK : job_run(job, error);
}

static WeftStatus train(const Texts *operands, WeftError *error) {
    Session session;
    Job job = {&session,
               .shuffles = !no_shuffle,
               .log = log_path,
               .save = save,
               .checkpoint = checkpoint,
               .checkpoint_every = (uint64_t)checkpoint_every,
               .score_every = (uint64_t)score_every,
               .resumes = resume};
    WeftStatus status = prepare_and_run(&job, operands->items[0], error);
    close_data(&job);
    return session_close(&session, status, error);
}

const Command train_command = {
    "train",
    "MODEL",
    "Train a model's weights on data whose first axis counts samples",
    "  weft train cnn.onnx --input images.npy --loss cross-entropy --target labels.npy --holdout 0.1 --save out.onnx\n"
    "  weft train five.onnx --input photos --loss cross-entropy --train-only head --save tuned.onnx\n"
    "  weft train model.onnx --input data.npz --loss loss --steps 9000 --checkpoint job.ckpt --resume\n",
    (const Flag[]){
        {"batch", FLAG_COUNT, &batch, "N", "samples for each update, in total (default: 32)"},
        {"epochs", FLAG_COUNT, &epochs, "N", "passes over the data (default: 1)"},
        {"steps", FLAG_NATURAL, &steps, "N", "updates, in place of --epochs"},
        {"no-shuffle", FLAG_SWITCH, &no_shuffle, NULL, "take the samples in their own order"},
        {"save", FLAG_MODEL, &save, "OUT.onnx", "write the model with its new weights"},
        {"checkpoint", FLAG_OUTPUT, &checkpoint, "FILE", "keep weights, optimizer state and position here"},
        {"checkpoint-every", FLAG_COUNT, &checkpoint_every, "N", "also every N steps, not only at the end"},
        {"resume", FLAG_SWITCH, &resume, NULL, "go on from --checkpoint, up to the same total of steps"},
        {"log", FLAG_OUTPUT, &log_path, "FILE", "one line of JSON for each update"},
        {"holdout", FLAG_NUMBER, &holdout, "FRACTION",
         "set some samples aside, to report loss and accuracy on"},
        {"eval-input", FLAG_LIST, &held_out_inputs, "X", "or take those samples from here, as --input does"},
        {"eval-target", FLAG_TEXT, &held_out_target, "FILE", "and their target from here"},
        {"eval-every", FLAG_COUNT, &score_every, "N", "report every N steps (default: each epoch)"},
        {"dry-run", FLAG_SWITCH, &dry_run, NULL, "list the weights and the memory needed, and stop"},
        {0},
    },
    {&rank_flags, &replica_flags, &input_flags, &image_flags, &augmentation_flags, &loss_flags,
     &optimizer_flags, &rate_schedule_flags, &compile_flags, &memory_flags, &watch_flags, &json_flags},
    train,
};
