/* The window's resident memory while it watches a training job,
 * for WATCH_SECONDS (by default ten minutes). */
#include "gui/desktop.h"

#include <stdio.h>

enum { SAMPLES = 10 };

static double resident_mib(GSubprocess *program) {
    g_autofree char *path = g_strdup_printf("/proc/%s/status", g_subprocess_get_identifier(program)),
                    *status = NULL;
    ck_assert(g_file_get_contents(path, &status, NULL, NULL));
    return g_ascii_strtod(strstr(status, "VmRSS:") + strlen("VmRSS:"), NULL) / 1024;
}

TEST(attached) {
    int seconds = g_getenv("WATCH_SECONDS") ? atoi(g_getenv("WATCH_SECONDS")) : 600;
    write_chain(8);
    write_samples();
    start_display();
    g_autoptr(GSubprocess) job = start_program(
        "nice -19 weft train chain.onnx --input x=x.npy --target y.npy --loss mse --lr 1e-9 --steps 4000000000 --threads 1 --serve job.socket",
        G_SUBPROCESS_FLAGS_STDERR_SILENCE);
    succeeds("until test -S job.socket; do sleep 0.05; done");
    GSubprocess *window = start_window("job.socket");
    expect("of the stage differentiated");
    for (int sample = 1; sample <= SAMPLES; sample++) {
        g_usleep((gulong)seconds * G_USEC_PER_SEC / SAMPLES);
        ck_assert_msg(g_subprocess_get_identifier(job), "the job has ended");
        printf("%4d s  %.1f MiB\n", sample * seconds / SAMPLES, resident_mib(window));
        fflush(stdout);
    }
    focus("^job.socket$");
    input("key F6");
    expect("job: Paused");
    input("key F5");
    printf("It has followed the job to step %s\n", expect("job: Training · step "));
}
