/* Runs weft-graphviz on a picture. Graphviz is not thread safe, cannot be interrupted, and is large. */
#include "picture.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include <weft/file.h>

#define HELPER "weft-graphviz"

enum { CANCEL_POLL_MS = 10 };
enum { MOST_BOXES_TO_PLACE = 30000 }; /* some ten seconds, and beyond it the time grows with the square */
enum { CANNOT_BE_LOADED = 127 };      /* how the dynamic linker exits */

/* In the build tree, the one that was built; otherwise the one beside the program or module that holds this
 * code, or on the PATH. */
static const char *find_helper(char path[PATH_MAX]) {
    Dl_info self;
    bool is_module = dladdr(HELPER, &self) && self.dli_fname && strstr(basename(self.dli_fname), ".so");
    if (!realpath(is_module ? self.dli_fname : "/proc/self/exe", path) ||
        strlen(path) + sizeof HELPER > PATH_MAX)
        return HELPER;
    if (starts_with(path, BUILD_ROOT "/"))
        return BUILD_ROOT "/dot/" HELPER;
    memcpy(strrchr(path, '/') + 1, HELPER, sizeof HELPER);
    return access(path, X_OK) == 0 ? path : HELPER;
}

static WeftStatus start(const char *format, const int files[3], pid_t *child, WeftError *error) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int i = 0; i < 3; i++)
        posix_spawn_file_actions_adddup2(&actions, files[i], i);
    char path[PATH_MAX];
    errno = posix_spawnp(child, find_helper(path), &actions, NULL, (char *[]){HELPER, (char *)format, NULL},
                         environ);
    int cause = errno;
    posix_spawn_file_actions_destroy(&actions);
    if (cause == ENOENT)
        return error_set(
            error, WEFT_UNSUPPORTED,
            "pictures need " HELPER
            ", which is built only where Graphviz's libraries are: install Debian's libgraphviz-dev, and build again");
    return cause ? error_errno(error, "cannot start " HELPER) : WEFT_OK;
}

/* The child's standard error closes when it ends. */
static WeftStatus await(const Picture *picture, pid_t child, int messages, WeftError *error) {
    char said[512] = "", piece[sizeof said];
    for (ssize_t got = 1; got != 0 && !picture->is_cancelled;) {
        got = poll(&(struct pollfd){messages, POLLIN}, 1, CANCEL_POLL_MS) > 0
                  ? read(messages, piece, sizeof piece)
                  : -1;
        snprintf(said + strlen(said), sizeof said - strlen(said), "%.*s", (int)MAX(got, 0), piece);
    }
    if (picture->is_cancelled)
        kill(child, SIGKILL);
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    if (picture->is_cancelled)
        return error_set(error, WEFT_CANCELLED, "the picture was cancelled");
    if (WIFEXITED(status) && WEXITSTATUS(status) == CANNOT_BE_LOADED)
        return error_set(error, WEFT_UNSUPPORTED, "pictures need Graphviz (Debian's graphviz): %s", said);
    if (status)
        return error_set(error, WEFT_IO, "Graphviz failed: %s",
                         WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : said);
    return WEFT_OK;
}

static FILE *memory_file(void) {
    int file = memfd_create("picture", MFD_CLOEXEC);
    FILE *stream = file < 0 ? NULL : fdopen(file, "w+");
    if (!stream && file >= 0)
        close(file);
    return stream;
}

static void close_stream(FILE **stream) {
    if (*stream)
        fclose(*stream);
}

#define AUTO_CLOSE __attribute__((cleanup(close_stream)))

/* Leaves `answer` at its start. */
static WeftStatus ask(const WeftPicture *picture, const char *format, FILE *answer, WeftError *error) {
    if (picture->n_boxes > MOST_BOXES_TO_PLACE && strcasecmp(format, "dot") != 0)
        return error_set(
            error, WEFT_UNSUPPORTED,
            "%d boxes are too many to lay out (the limit is %d): fold some groups, or write a .dot file",
            picture->n_boxes, MOST_BOXES_TO_PLACE);
    AUTO_CLOSE FILE *question = memory_file();
    int messages[2];
    if (!answer || !question || !picture_write(picture, question) ||
        lseek(fileno(question), 0, SEEK_SET) != 0 || pipe2(messages, O_CLOEXEC) != 0)
        return error_errno(error, "cannot hand the picture to Graphviz");
    pid_t child;
    WeftStatus status = start(format, (int[]){fileno(question), fileno(answer), messages[1]}, &child, error);
    close(messages[1]);
    if (status == WEFT_OK)
        status = await((const Picture *)picture, child, messages[0], error);
    close(messages[0]);
    rewind(answer);
    return status;
}

WeftStatus weft_picture_lay_out(WeftPicture *picture, WeftError *error) {
    AUTO_CLOSE FILE *answer = memory_file();
    WeftPicture placed;
    if (picture->page.x > 0) /* fitting has laid it out */
        return WEFT_OK;
    TRY(ask(picture, "geometry", answer, error));
    if (!picture_read(&placed, &((Picture *)picture)->arena, answer))
        return error_set(error, WEFT_IO, "cannot read Graphviz's layout");
    *picture = placed;
    return WEFT_OK;
}

static WeftStatus check_format(const char *format, WeftError *error) {
    static const char *const formats[] = {"dot", "svg", "png", "pdf"};
    for (size_t i = 0; i < COUNT(formats); i++)
        if (strcasecmp(format, formats[i]) == 0)
            return WEFT_OK;
    return error_set(error, WEFT_INVALID, "a picture is written as .dot, .svg, .png or .pdf");
}

WeftStatus weft_picture_render(const WeftPicture *picture, const char *format, char **bytes, size_t *size,
                               WeftError *error) {
    AUTO_CLOSE FILE *answer = memory_file();
    *bytes = NULL;
    TRY(check_format(format, error));
    TRY(ask(picture, format, answer, error));
    *size = (size_t)lseek(fileno(answer), 0, SEEK_END);
    if (!(*bytes = calloc(*size + 1, 1)))
        return error_no_memory(error, *size);
    if (pread(fileno(answer), *bytes, *size, 0) == (ssize_t)*size)
        return WEFT_OK;
    free(*bytes);
    *bytes = NULL;
    return error_set(error, WEFT_IO, "cannot read Graphviz's picture");
}

WeftStatus weft_picture_save(const WeftPicture *picture, const char *path, WeftError *error) {
    const char *ending = strrchr(path, '.');
    char *bytes;
    size_t size;
    WeftFile *file;
    TRY(error_context(error, weft_picture_render(picture, ending ? ending + 1 : "", &bytes, &size, error),
                      "%s", path));
    WeftStatus status = weft_file_create(path, &file, error);
    if (status == WEFT_OK) {
        fwrite(bytes, 1, size, weft_file_stream(file));
        status = weft_file_close(file, WEFT_OK, error);
    }
    free(bytes);
    return status;
}

void weft_picture_cancel(WeftPicture *picture) {
    ((Picture *)picture)->is_cancelled = true;
}
