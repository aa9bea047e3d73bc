#include "train/progress.h"
#include "frame/report.h"
#include <inttypes.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { BAR_EVERY_MS = 100, LINE_EVERY_MS = 5000, BAR_WIDTH = 20, AVERAGED_STEPS = 20 };

Progress progress_start(uint64_t total, uint64_t steps_per_epoch) {
    return (Progress){total, steps_per_epoch, isatty(STDERR_FILENO), .start_ms = now_ms()};
}

void progress_clear(Progress *progress) {
    if (progress->is_drawn)
        fputs("\r\033[K", stderr);
    progress->is_drawn = false;
}

/* A line that wraps could not be drawn over, so the bar gives way to the text, and the text is cut. */
static void draw_bar(const char *text, double done) {
    struct winsize window = {0};
    int columns = ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col ? window.ws_col : 80;
    int width = MIN(BAR_WIDTH, columns - (int)strlen(text) - 2);
    fputs("\r", stderr);
    for (int i = 0; i < width; i++)
        fputs(i < done * width ? "█" : "░", stderr);
    fprintf(stderr, " %.*s\033[K", MAX(columns - 2, 0), text);
}

static bool is_due(const Progress *progress, double since_ms) {
    return now_ms() - since_ms >= (progress->is_terminal ? BAR_EVERY_MS : LINE_EVERY_MS);
}

static void show(Progress *progress, uint64_t step, const char *place) {
    progress->shown_ms = now_ms();
    double seconds = (progress->shown_ms - progress->start_ms) / 1e3;
    uint64_t left = (uint64_t)(seconds / (double)progress->steps * (double)(progress->total - step) + 0.5);
    AUTO_FREE char *text = format_text("%s  %.0f samples/s  ETA %" PRIu64 ":%02" PRIu64, place,
                                       (double)progress->samples / seconds, left / 60, left % 60);
    if (progress->is_terminal && step < progress->total) {
        draw_bar(text, (double)step / (double)progress->total);
        progress->is_drawn = true;
    } else {
        progress_clear(progress);
        say("%s", text);
    }
}

void progress_advance(Progress *progress, uint64_t step, size_t samples, double loss) {
    progress->steps++;
    progress->samples += samples;
    progress->loss += (loss - progress->loss) / (double)MIN(progress->steps, AVERAGED_STEPS);
    if (step != progress->total && progress->steps > 1 && !is_due(progress, progress->shown_ms))
        return;
    AUTO_FREE char *place =
        format_text("step %" PRIu64 "/%" PRIu64 "  epoch %" PRIu64 "  loss %.4g", step, progress->total,
                    (step - 1) / progress->steps_per_epoch + 1, progress->loss);
    show(progress, step, place);
}

void progress_count(Progress *progress, size_t samples) {
    progress->steps = progress->samples = samples;
    if (samples == progress->total ? progress->shown_ms == 0
                                   : !is_due(progress, MAX(progress->shown_ms, progress->start_ms)))
        return;
    AUTO_FREE char *place = format_text("%zu/%" PRIu64, samples, progress->total);
    show(progress, samples, place);
}
