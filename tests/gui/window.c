/* The real window, driven as a person would. */
#include "gui/desktop.h"

#include <cairo.h>

static void open_window_on_chain(int blocks) {
    write_chain(blocks);
    start_window("chain.onnx");
    expect("of the stage imported");
    focus("^chain.onnx$");
}

static void search_for(const char *name) {
    g_autofree char *selected = g_strconcat("selected ", name, NULL);
    input("key ctrl+f");
    enter(name);
    expect(selected);
}

/* Moves the pointer to the box that the window has just brought into sight. */
static void point_at_box(void) {
    input("mousemove %s", expect(" is at "));
}

TEST(it_opens_searches_selects_unfolds_and_exports) {
    write_chain(30);
    start_window("");
    focus("^weft$");
    input("key ctrl+o");
    choose_file("^Open a Model", "chain.onnx");
    int folded = atoi(expect("showing "));
    focus("^chain.onnx$");

    search_for("log");
    point_at_box();
    input("key Escape key Escape");
    expect("selected nothing");
    input("click 1");
    expect("selected log");
    input("key Down");
    expect("selected negate");
    input("key Up key Up key Return");
    ck_assert_int_eq(atoi(expect("showing ")), folded + 1);
    input("key BackSpace");
    ck_assert_int_eq(atoi(expect("showing ")), folded);

    search_for("block7/weight");
    expect("tensor block7/weight has 64 elements");
    input("key ctrl+0 key ctrl+plus key ctrl+d key alt+Right");
    expect("of the stage bound");
    input("key ctrl+e");
    choose_file("^Export", "graph.svg");
    expect("Exported the graph");
    ASSERT_CONTAINS(succeeds("cat graph.svg"), ">negate<");
    focus("^chain.onnx$");
    quit_window();
}

TEST(it_walks_the_tree_and_sets_a_dimension) {
    open_window_on_chain(30);
    input("key ctrl+m");
    enter("12");
    expect("of the stage imported, for batch = 12");
    input("mousemove 100 128 click 1");
    expect("selected block1");
    input("key Return key Down key Down");
    expect("selected block1/relu");
    quit_window();
}

TEST(it_shows_and_saves_the_values_of_any_tensor) {
    write_samples();
    write_chain(1);
    start_window("chain.onnx --input x=x.npy --seconds 0");
    expect("of the stage imported");
    focus("^chain.onnx$");
    input("key F5");
    expect("Heat Map of y from [0, 0]");
    search_for("log");
    expect("Heat Map of");
    input("mousemove 500 800 click 1");
    expect("Table of");
    input("key ctrl+s");
    choose_file("^Save as", "saved.npy");
    expect("Saved the values");
    ASSERT_CONTAINS(succeeds("head -c 100 saved.npy | tail -c 90"), "(64, 8");
    focus("^chain.onnx$");
    quit_window();
}

TEST(it_marks_the_critical_path) {
    write_chain(2);
    succeeds("weft bench chain.onnx --seconds 0 --record r.weft");
    start_window("r.weft");
    expect("job: Recording");
    focus("^r.weft$");
    input("sleep 0.5 mousemove 1200 533 click 1");
    expect("selected Critical path");
    input(
        "mousemove 945 75 click 1 sleep 0.5 key Home key Down key Down key Down key Down key Down key Return");
    expect("time on the critical path");
    quit_window();
}

TEST(its_sliders_plan_without_running) {
    write_model("wide.onnx", "input x f32[4096,1024]; a = Exp(x); y = Softmax(a) axis=0; output y");
    start_window("wide.onnx --threads 1");
    expect("planned: Needs");
    focus("^wide.onnx$");
    input("mousemove 381 708 mousedown 1 sleep 0.1 mousemove 395 708 mousemove 405 708 mouseup 1");
    expect("× one worker");
    input("mousemove 243 708 mousedown 1 sleep 0.1 mousemove 150 708 mousemove 20 708 mouseup 1");
    expect("planned: The job does not fit into the memory limit; the least that would do is");
    input("key End");
    expect("planned: Needs");
    quit_window();
}

TEST(it_steps_breaks_runs_and_replays) {
    open_window_on_chain(2);
    input("key F7");
    expect("job: Paused before the first node");
    input("key F7");
    expect("job: Paused after block0/product");
    expect("has 8 elements");
    search_for("log");
    input("key F9 key F5");
    expect("job: Paused after log");
    input("key F9 key F5");
    expect("job: Finished");
    input("key ctrl+space");
    expect("the replay plays");
    input("key ctrl+space");
    expect("the replay rests");
    input("key ctrl+1 key ctrl+2 key ctrl+3 key F5");
    expect("job: Finished");
    quit_window();
}

TEST(it_trains_from_its_dialog_and_pauses) {
    write_samples();
    write_chain(1);
    start_window("chain.onnx --loss mse --target y.npy --steps 100000000 --lr 0.00001");
    expect("of the stage imported");
    focus("^chain.onnx$");
    input("key ctrl+t");
    focus("^Run or Train$");
    enter("x=x.npy");
    expect("of the stage differentiated");
    focus("^chain.onnx$");
    input("key F6");
    expect("job: Paused");
    input("key shift+F5");
    expect("job: Stopped");
    quit_window();
}

TEST(it_compares_recordings_of_training) {
    write_samples();
    write_chain(1);
    succeeds(
        "for lr in 1 2; do weft train chain.onnx -i x=x.npy --loss mse --target y.npy --steps 9 --lr 0.00$lr --gradient-norm --record $lr.weft; done");
    start_window("1.weft");
    expect("job: Recording");
    focus("^1.weft$");
    input("key ctrl+5");
    expect("training has the whole pane");
    input("mousemove 990 75 click 1");
    choose_file("^Compare With", "2.weft");
    expect("comparing with 2.weft");
    focus("^1.weft$");
    quit_window();
}

#ifdef HAS_MPI
TEST(it_gives_each_stage_its_lanes) {
    write_samples();
    write_chain(2);
    succeeds(
        "timeout 60 mpirun --oversubscribe --allow-run-as-root --mca btl self,vader --bind-to none -n 2 "
        "weft train chain.onnx -i x=x.npy --loss mse --target y.npy --steps 2 --lr 0 --threads 1 --stages 2 "
        "--record r.weft");
    start_window("r.weft");
    expect("job: Recording");
    focus("^r.weft$");
    input("sleep 0.5 mousemove 400 785 sleep 0.1 mousemove 401 786");
    expect("· rank 1 · stage 1");
    quit_window();
}
#endif

TEST(it_attaches_and_outlives_the_job) {
    open_window_on_chain(1);
    g_autoptr(GSubprocess) job = start_program("weft bench chain.onnx --seconds 200 --serve job.socket",
                                               G_SUBPROCESS_FLAGS_STDERR_SILENCE);
    succeeds("until test -S job.socket; do sleep 0.05; done");
    input("key ctrl+l");
    focus("^Attach");
    enter("job.socket");
    expect("job: Running");
    focus("^job.socket$");
    input("key F6");
    expect("job: Paused");
    g_subprocess_force_exit(job);
    expect("The job failed: The stream breaks off");
    search_for("negate");
    quit_window();
}

static const struct {
    const char *arguments;
    int status;
    const char *words;
} screenshots[] = {
    {"chain.onnx --run --seconds 0 --page operators --select block0/product --dark", 0, ""},
    {"chain.onnx --against chain.onnx --page values", 0, ""},
    {"chain.onnx --run --seconds 0 --memory-limit 1G --colour critical-path --page memory", 0, ""},
    {"chain.onnx --colour blue", 2, "--colour takes"},
    {"odd.onnx --run --select '<b>&'", 0, "Odd"},
    {"absent.onnx", 2, "absent.onnx"},
    {"chain.onnx --stage absent", 2, "no such stage"},
};

TEST_EACH(it_takes_a_screenshot_and_exits, screenshots) {
    write_chain(1);
    write_model("odd.onnx", "input x f32[2]; y = com.example:Odd(x) name=\"<b>&\"; output y");
    start_display();
    Outcome outcome = shell("weft-gui --screenshot out.png %s", screenshots[row].arguments);
    ck_assert_msg(outcome.status == screenshots[row].status, "%.1500s", outcome.err);
    ASSERT_CONTAINS(outcome.err, screenshots[row].words);
    cairo_surface_t *image = cairo_image_surface_create_from_png("out.png");
    ck_assert_int_eq(cairo_image_surface_get_width(image), outcome.status ? 0 : 1440);
    cairo_surface_destroy(image);
}

TEST(the_man_page_has_every_flag) {
    start_display();
    const char *missing = succeeds(
        "flags=$(weft-gui --help | grep -oE ' --[a-z]+' | tr -d ' -') && test -n \"$flags\" && "
        "for flag in $flags; do grep -q -- \"-$flag\" $SOURCE/data/desktop/weft-gui.1 || echo $flag; done");
    ck_assert_str_eq(missing, "");
}
