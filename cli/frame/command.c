/* Choosing a command, and what surrounds each: signals, messages and the exit status. */
#include "base/clock.h"
#include "frame/flags.h"
#include "frame/manual.h"
#include "frame/report.h"
#include "frame/spelling.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum { EXIT_CHECK_FAILED = 1, EXIT_REFUSED = 2 };

bool wants_json;

const FlagGroup json_flags = {
    "Reporting",
    (const Flag[]){{"json", FLAG_SWITCH, &wants_json, NULL, "print one JSON object"}, {0}},
};

static const Command *current;

const Command *current_command(void) {
    return current;
}

const Flag *flag_table(const Command *command, size_t index) {
    if (index == 0)
        return command->flags;
    return command->groups[index - 1] ? command->groups[index - 1]->flags : NULL;
}

/* ---- Signals ---- */

enum { ECHO_NS = 200000000 };

static _Atomic uint64_t first_interrupt_ns;
static WeftRequest *_Atomic request_to_cancel;
static WeftTraining *_Atomic training_to_stop;

/* Only a person who presses Ctrl-C again gives up the work. Programs repeat their signals: `timeout` sends
 * each twice, and systemd follows SIGTERM with SIGHUP. */
/* NOLINTBEGIN(bugprone-signal-handler): all that it calls is made for this */
static void on_interrupt(int number) {
    uint64_t now = clock_ns(), first = 0;
    if (!atomic_compare_exchange_strong(&first_interrupt_ns, &first, now) && number == SIGINT &&
        now > first + ECHO_NS)
        _exit(EXIT_REFUSED);
    WeftRequest *request = request_to_cancel;
    WeftTraining *training = training_to_stop;
    if (request)
        weft_request_cancel(request);
    if (training)
        weft_training_stop(training);
}
/* NOLINTEND(bugprone-signal-handler) */

static void handle_signals(void) {
    struct sigaction action = {.sa_handler = on_interrupt, .sa_flags = SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    /* A lost terminal, and what batch systems and limits send before they kill. Whoever started us may have
     * asked to ignore them, as nohup does. */
    static const int warnings[] = {SIGHUP, SIGUSR1, SIGUSR2, SIGXCPU, SIGALRM};
    for (size_t i = 0; i < COUNT(warnings); i++)
        if (signal(warnings[i], SIG_IGN) != SIG_IGN)
            sigaction(warnings[i], &action, NULL);
}

void catch_interrupts(WeftRequest *request) {
    request_to_cancel = request;
    handle_signals();
}

void stop_on_interrupts(WeftTraining *training) {
    training_to_stop = training;
    handle_signals();
}

void forget_interrupts(void) {
    request_to_cancel = NULL;
    training_to_stop = NULL;
}

static void *allocate_bytes(size_t size) {
    return allocate(size, 1);
}

static void prepare_process(void) {
    /* A closed pipe or a full quota is then a failed write. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    /* A closed standard output would become the next file that is opened. Writing to this one fails. */
    for (int file = STDIN_FILENO; file <= STDERR_FILENO; file++)
        if (fcntl(file, F_GETFD) < 0)
            open("/dev/null", O_RDONLY);
    json_set_alloc_funcs(allocate_bytes, free);

    /* A model may have a file for each weight. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = MAX(files.rlim_cur, MIN(files.rlim_max, 1 << 16));
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

/* ---- Commands ---- */

static void print_commands(FILE *stream, const Command *const commands[]) {
    fputs("weft " WEFT_PURPOSE ".\n\n"
          "Usage: weft COMMAND [FILE...] [FLAG...]\n\n",
          stream);
    for (size_t i = 0; commands[i]; i++)
        fprintf(stream, "  %-14s%s\n", commands[i]->name, commands[i]->summary);
    fputs("\nExamples:\n"
          "  weft info model.onnx\n"
          "  weft run model.onnx --input x=x.npy --output results.npz\n"
          "  weft COMMAND --help\n\n"
          "Exit status: " EXIT_STATUSES ".\n",
          stream);
}

static bool command_takes(const Command *command, const char *name) {
    for (size_t i = 0; i <= MOST_GROUPS; i++)
        for (const Flag *flag = flag_table(command, i); flag && flag->name; flag++)
            if (same_text(flag->name, name))
                return true;
    return false;
}

static WeftStatus check_operands(const Command *command, const Texts *operands, WeftError *error) {
    size_t least = 0, most = 0;
    for (const char *word = command->operands; *word; word += strspn(word, " ")) {
        least += *word != '[';
        most++;
        word += strcspn(word, " ");
    }
    if (operands->count < least)
        return error_set(error, WEFT_INVALID, "usage: weft %s %s [FLAG...] (see `weft %s --help`)",
                         command->name, command->operands, command->name);
    if (operands->count > most && !strstr(command->operands, "..."))
        return error_set(error, WEFT_INVALID, "`weft %s` takes %s, so '%s' is one too many%s", command->name,
                         command->operands, operands->items[most],
                         command_takes(command, "input") ? "; each file of data needs its own --input" : "");
    return WEFT_OK;
}

static WeftStatus run(const Command *command, int argc, char **argv, WeftError *error) {
    current = command;
    AUTO_TEXTS operands = {0};
    bool helped = false;
    TRY(parse_flags(command, argc - 1, argv + 1, &operands, &helped, error));
    if (helped)
        return WEFT_OK;
    TRY(check_operands(command, &operands, error));
    return command->run(&operands, error);
}

static WeftStatus refuse_command(const Command *const commands[], const char *typed, WeftError *error) {
    AUTO_TEXTS known = {0};
    for (size_t i = 0; commands[i]; i++)
        texts_add(&known, "%s", commands[i]->name);
    texts_add(&known, "--version");
    AUTO_FREE char *hint = spelling_hint(typed, &known);
    return error_set(error, WEFT_INVALID, "there is no command '%s'%s (see `weft --help`)", typed, hint);
}

static WeftStatus dispatch(const Command *const commands[], int argc, char **argv, WeftError *error) {
    if (argc < 2) {
        print_commands(stderr, commands);
        return error_set(error, WEFT_INVALID, "a command is needed");
    }
    if (same_text(argv[1], "help") && argc == 3)
        return dispatch(commands, 3, (char *[]){argv[0], argv[2], "--help", NULL}, error);
    for (size_t i = 0; commands[i]; i++)
        if (same_text(argv[1], commands[i]->name))
            return run(commands[i], argc, argv, error);
    if (same_text(argv[1], "--version"))
        puts("weft " WEFT_VERSION);
    else if (same_text(argv[1], "--man"))
        print_man_page(commands);
    else if (same_text(argv[1], "--bash-completion"))
        print_bash_completion(commands);
    else if (same_text(argv[1], "--help") || same_text(argv[1], "-h") || same_text(argv[1], "help"))
        print_commands(stdout, commands);
    else
        return refuse_command(commands, argv[1], error);
    return WEFT_OK;
}

/* A write that failed earlier has left only the stream's flag. */
static WeftStatus finish_output(WeftError *error) {
    bool fails_now = fflush(stdout) != 0;
    if (!ferror(stdout))
        return WEFT_OK;
    const char *cause = fails_now ? strerror(errno) : "a part of it is lost";
    /* A reader that has seen enough, as `head` does, is no failure. */
    struct pollfd reader = {.fd = STDOUT_FILENO};
    if (poll(&reader, 1, 0) == 1 && reader.revents & (POLLERR | POLLHUP))
        return WEFT_OK;
    return error_set(error, WEFT_IO, "cannot write to standard output: %s", cause);
}

int commands_main(const Command *const commands[], int argc, char **argv) {
    prepare_process();
    WeftError error = {0};
    WeftStatus status = dispatch(commands, argc, argv, &error);
    if (status == WEFT_OK)
        status = finish_output(&error);
    if (status != WEFT_OK && *error.message)
        say("%s", error.message);
    return status == WEFT_OK ? EXIT_SUCCESS : status == WEFT_CHECK_FAILED ? EXIT_CHECK_FAILED : EXIT_REFUSED;
}
