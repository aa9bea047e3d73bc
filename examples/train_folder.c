/* Trains a classifier on a folder with a subfolder of images for each class: train_folder MODEL FOLDER
 * OUT.onnx If it is stopped, or even killed, the same command goes on from its last checkpoint. */
#include <stdio.h>
#include <weft/job.h>

static WeftStatus report(void *context, const WeftProgress *now, WeftError *error) {
    if (now->held_out && now->held_out_step == now->step)
        printf("step %d: accuracy %.0f%%\n", (int)now->step,
               100 * now->held_out->values[WEFT_FIGURE_ACCURACY]);
    return WEFT_OK;
}

int main(int argc, char **argv) {
    WeftError error = {.message = "usage: train_folder MODEL FOLDER OUT.onnx"};
    WeftModel *model = NULL;
    WeftTraining *training = NULL;
    bool is_done = argc == 4 && weft_model_load(argv[1], &model, &error) == WEFT_OK;
    if (is_done) {
        const char *folder = argv[2];
        WeftTrainingSpec spec = {
            .job = {.model = model, .data = {.inputs = &folder, .n_inputs = 1}, .batch = 16},
            .optimizer = {"adamw", &(WeftHyperValue){WEFT_LEARNING_RATE, 0.01}, 1},
            .schedule = {WEFT_RATE_COSINE, .warmup = 5},
            .epochs = 20,
            .holdout = 0.2,
            .save = argv[3],
            .checkpoint_every = 10,
            .resumes = true,
            .on_step = report,
        };
        is_done = weft_training_open(&spec, &training, &error) == WEFT_OK &&
                  weft_training_run(training, &error) == WEFT_OK;
        weft_training_free(training);
    }
    if (!is_done)
        fprintf(stderr, "%s\n", error.message);
    weft_model_free(model);
    return !is_done;
}
