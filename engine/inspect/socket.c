#include "inspect/socket.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

static WeftStatus open_socket(const char *path, int flags, struct sockaddr_un *address, int *out,
                              WeftError *error) {
    *out = -1;
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    if (!*path || strlen(path) >= sizeof address->sun_path)
        return error_set(error, WEFT_INVALID, "%s: the path of a socket takes 1 to %zu bytes", path,
                         sizeof address->sun_path - 1);
    memcpy(address->sun_path, path, strlen(path));
    *out = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0);
    return *out < 0 ? error_errno(error, "cannot make a socket") : WEFT_OK;
}

WeftStatus socket_connect(const char *path, int *out, WeftError *error) {
    struct sockaddr_un address;
    TRY(open_socket(path, 0, &address, out, error));
    if (connect(*out, (struct sockaddr *)&address, sizeof address) == 0)
        return WEFT_OK;
    int cause = errno;
    close(*out);
    *out = -1;
    errno = cause;
    return error_errno(error, "no job answers at %s", path);
}

/* A job that was killed leaves its socket behind. Nothing else is ever replaced. */
static WeftStatus remove_dead_socket(const char *path, WeftError *error) {
    struct stat status;
    if (lstat(path, &status) != 0)
        return WEFT_OK;
    if (!S_ISSOCK(status.st_mode))
        return error_set(error, WEFT_INVALID, "cannot serve at %s: it exists, and is not a socket", path);
    int probe;
    if (socket_connect(path, &probe, NULL) == WEFT_OK) {
        close(probe);
        return error_set(error, WEFT_INVALID, "cannot serve at %s: another program is serving there", path);
    }
    if (errno == ECONNREFUSED)
        unlink(path);
    return WEFT_OK;
}

WeftStatus socket_listen(const char *path, int *out, WeftError *error) {
    struct sockaddr_un address;
    TRY(remove_dead_socket(path, error));
    TRY(open_socket(path, SOCK_NONBLOCK, &address, out, error));
    /* The file takes the socket's mode, so there is no moment at which others could connect. */
    if (fchmod(*out, S_IRUSR | S_IWUSR) == 0 &&
        bind(*out, (struct sockaddr *)&address, sizeof address) == 0 && listen(*out, 8) == 0)
        return WEFT_OK;
    WeftStatus status = error_errno(error, "cannot serve at %s", path);
    close(*out);
    *out = -1;
    return status;
}
