/* Files that appear whole or not at all, and files that grow.
 *
 * Whoever writes a file holds a lock on it, which ends with the process. So a temporary file without a lock
 * is what a killed job left, and a file with one is being written by a job that still runs. */
#include "base/error.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>
#include <weft/file.h>

enum { MOST_LINKS = 40 }; /* as in Linux */

struct WeftFile {
    FILE *stream;
    char path[PATH_MAX];           /* behind any symbolic links */
    char temporary[PATH_MAX + 64]; /* "" if the stream has no name of ours */
    bool is_direct;                /* a device, a pipe or a descriptor, which is simply written to */
};

/* ---- Paths ---- */

/* The length of `path` up to and with its last slash. */
static int folder_length(const char *path) {
    return (int)(basename(path) - path);
}

static const char *folder_of(const char *path, char folder[PATH_MAX + 1]) {
    snprintf(folder, PATH_MAX + 1, "%.*s.", folder_length(path), path);
    return folder;
}

static bool is_in_own_descriptors(const char *path) {
    char folder[PATH_MAX + 1], real[PATH_MAX], own[PATH_MAX];
    return realpath(folder_of(path, folder), real) && realpath("/proc/self/fd", own) && same_text(real, own);
}

/* Follows links, also to a file that is yet to be made. Returns the descriptor that a path such as
 * /dev/stdout stands for, or else -1. The file behind it is the shell's: it may be open for appending. */
static int follow_links(const char *path, char found[PATH_MAX]) {
    snprintf(found, PATH_MAX, "%s", path);
    char target[PATH_MAX];
    ssize_t length;
    for (int i = 0; i < MOST_LINKS && (length = readlink(found, target, sizeof target)) > 0; i++) {
        if (is_in_own_descriptors(found))
            return (int)strtol(basename(found), NULL, 10);
        int kept = *target == '/' ? 0 : folder_length(found);
        snprintf(found + kept, (size_t)(PATH_MAX - kept), "%.*s", (int)length, target);
    }
    return -1;
}

static WeftStatus refuse_path(const char *path, WeftError *error) {
    if (errno == ENOMEM)
        return error_no_memory(error, 0);
    if (errno == ENOENT && folder_length(path))
        return error_set(error, WEFT_IO, "cannot write %s: there is no folder %.*s", path,
                         folder_length(path), path);
    if (errno == EWOULDBLOCK)
        return error_set(error, WEFT_IO, "cannot write %s: a job that is still running writes it", path);
    return error_errno(error, "cannot write %s", path);
}

/* ---- Streams. These give NULL, with errno, on failure. ---- */

static int lock(int file) {
    return fcntl(file, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK});
}

/* A file system without locks is written to all the same. */
static bool claim(int file) {
    return lock(file) == 0 || errno != EWOULDBLOCK;
}

static FILE *abandon(int file) {
    int cause = errno;
    close(file);
    errno = cause;
    return NULL;
}

static FILE *stream_over(int file) {
    FILE *stream = file < 0 ? NULL : fdopen(file, "w");
    return stream || file < 0 ? stream : abandon(file);
}

static FILE *share_descriptor(int descriptor) {
    if (descriptor == STDOUT_FILENO)
        fflush(stdout);
    return stream_over(fcntl(descriptor, F_DUPFD_CLOEXEC, 0));
}

static void remove_leftovers(const char *path) {
    char name[PATH_MAX + 1];
    DIR *folder = opendir(folder_of(path, name));
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (fnmatch(".weft-[0-9]*-[0-9]*.part", entry->d_name, 0) != 0)
            continue;
        int file = openat(dirfd(folder), entry->d_name, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        if (file < 0)
            continue;
        if (lock(file) == 0)
            unlinkat(dirfd(folder), entry->d_name, 0);
        close(file);
    }
    closedir(folder);
}

/* The name does not grow with the file's own, which may be as long as names can be. */
static FILE *create_temporary(WeftFile *file) {
    static atomic_uint serial;
    remove_leftovers(file->path);
    for (;;) {
        snprintf(file->temporary, sizeof file->temporary, "%.*s.weft-%d-%u.part", folder_length(file->path),
                 file->path, (int)getpid(), serial++);
        int made = open(file->temporary, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (made < 0 && errno == EEXIST)
            continue;
        if (made < 0)
            return NULL;
        /* Until it was locked, another job may have taken it for a leftover. */
        if (claim(made) && access(file->temporary, F_OK) == 0) {
            FILE *stream = stream_over(made);
            if (!stream)
                unlink(file->temporary);
            return stream;
        }
        close(made);
    }
}

/* Whether the file may be written, and no job is at it. */
static bool is_replaceable(const char *path) {
    int file = open(path, O_WRONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    struct flock held = {.l_type = F_RDLCK};
    bool is_taken = fcntl(file, F_OFD_GETLK, &held) == 0 && held.l_type != F_UNLCK;
    close(file);
    errno = EWOULDBLOCK;
    return !is_taken;
}

static bool is_mounted(const char *path) {
    struct statx status;
    return statx(AT_FDCWD, path, 0, 0, &status) == 0 && status.stx_attributes & STATX_ATTR_MOUNT_ROOT;
}

static FILE *open_stream(WeftFile *file, const char *path) {
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (!exists && (errno != ENOENT || !*basename(path)))
        return NULL;
    int descriptor = follow_links(path, file->path);
    file->is_direct = descriptor >= 0 || (exists && !S_ISREG(old.st_mode));
    if (file->is_direct)
        return descriptor >= 0 ? share_descriptor(descriptor) : fopen(path, "we");
    if (!exists)
        return create_temporary(file);
    if (!is_replaceable(path))
        return NULL;
    FILE *stream = create_temporary(file);
    if (stream) {
        fchmod(fileno(stream), old.st_mode & 0777); /* some file systems have no modes */
        return stream;
    }
    /* In a container, the file may be the only thing in its folder that can be written. */
    *file->temporary = '\0';
    return is_mounted(path) ? tmpfile() : NULL;
}

/* ---- Whole files ---- */

WeftStatus weft_file_create(const char *path, WeftFile **out, WeftError *error) {
    WeftFile *file = calloc(1, sizeof *file);
    *out = NULL;
    if (!file)
        return error_no_memory(error, sizeof *file);
    file->stream = open_stream(file, path);
    if (file->stream) {
        *out = file;
        return WEFT_OK;
    }
    WeftStatus status = refuse_path(path, error);
    free(file);
    return status;
}

FILE *weft_file_stream(const WeftFile *file) {
    return file->stream;
}

/* Makes the new name last. A folder that cannot be synced has the file all the same. */
static void sync_folder(const char *path) {
    char name[PATH_MAX + 1];
    int folder = open(folder_of(path, name), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0) {
        fsync(folder);
        close(folder);
    }
}

/* The room is taken first, so that a full disk leaves the old contents. */
static bool copy_contents(int from, int to) {
    off_t size = lseek(from, 0, SEEK_END);
    if (size > 0 && fallocate(to, FALLOC_FL_KEEP_SIZE, 0, size) != 0 && errno != EOPNOTSUPP)
        return false;
    for (off_t done = 0; done < size;)
        if (sendfile(to, from, &done, (size_t)(size - done)) <= 0)
            return false;
    return ftruncate(to, size) == 0 && fsync(to) == 0;
}

static bool take_place(WeftFile *file) {
    int contents = fileno(file->stream);
    if (fsync(contents) != 0)
        return false;
    if (*file->temporary && rename(file->temporary, file->path) == 0) {
        *file->temporary = '\0';
        sync_folder(file->path);
        return true;
    }
    if (*file->temporary && errno != EBUSY)
        return false;
    /* Nothing can be renamed onto a file that is mounted by itself. */
    int mounted = open(file->path, O_WRONLY | O_CLOEXEC);
    bool is_copied = mounted >= 0 && copy_contents(contents, mounted);
    abandon(mounted);
    return is_copied;
}

WeftStatus weft_file_close(WeftFile *file, WeftStatus status, WeftError *error) {
    if (status == WEFT_OK &&
        (fflush(file->stream) != 0 || ferror(file->stream) || !(file->is_direct || take_place(file))))
        status = error_errno(error, "cannot write %s", file->path);
    if (*file->temporary)
        unlink(file->temporary);
    /* Last, since it ends the lock. A file that has been synced has nothing more to report. */
    if (fclose(file->stream) != 0 && file->is_direct && status == WEFT_OK)
        status = error_errno(error, "cannot write %s", file->path);
    free(file);
    return status;
}

WeftStatus weft_file_check(const char *path, WeftError *error) {
    struct stat old;
    /* Opening a pipe would wait, and closing it would end it. */
    if (stat(path, &old) == 0 && !S_ISREG(old.st_mode) && !S_ISDIR(old.st_mode))
        return access(path, W_OK) == 0 ? WEFT_OK : error_errno(error, "cannot write %s", path);
    WeftFile *file;
    TRY(weft_file_create(path, &file, error));
    WeftStatus discarded = weft_file_close(file, WEFT_CANCELLED, error);
    return discarded == WEFT_CANCELLED ? WEFT_OK : discarded;
}

/* ---- Files that grow ---- */

static FILE *open_in_place(const char *path, bool keeps_contents) {
    int file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    struct stat status;
    if (file >= 0 && fstat(file, &status) == 0 && S_ISREG(status.st_mode) &&
        (!claim(file) || (!keeps_contents && ftruncate(file, 0) != 0)))
        return abandon(file);
    return stream_over(file);
}

WeftStatus weft_file_open_growing(const char *path, bool keeps_contents, FILE **out, WeftError *error) {
    char found[PATH_MAX];
    int descriptor = follow_links(path, found);
    *out = descriptor >= 0 ? share_descriptor(descriptor) : open_in_place(path, keeps_contents);
    return *out ? WEFT_OK : refuse_path(path, error);
}

/* NULL if memory runs out. */
static char *name_aside(const char *path, bool is_numbered) {
    const char *dot = strrchr(basename(path), '.');
    int stem = (int)(dot && dot != basename(path) ? (size_t)(dot - path) : strlen(path));
    char *name;
    if (!is_numbered)
        return asprintf(&name, "%s~", path) < 0 ? NULL : name;
    for (unsigned number = 1; asprintf(&name, "%.*s.%u%s", stem, path, number, path + stem) >= 0; number++) {
        if (lstat(name, &(struct stat){0}) != 0)
            return name;
        free(name);
    }
    return NULL;
}

static WeftStatus copy_file(const char *path, const char *to, WeftError *error) {
    FILE *from = fopen(path, "rbe");
    if (!from)
        return error_errno(error, "cannot read %s", path);
    WeftFile *file;
    WeftStatus status = weft_file_create(to, &file, error);
    if (file) {
        char piece[1 << 14];
        for (size_t size; (size = fread(piece, 1, sizeof piece, from));)
            fwrite(piece, 1, size, file->stream);
        status = ferror(from) ? error_errno(error, "cannot read %s", path) : WEFT_OK;
        status = weft_file_close(file, status, error);
    }
    fclose(from);
    return status;
}

WeftStatus weft_file_copy_aside(const char *path, bool is_numbered, char **kept, WeftError *error) {
    char found[PATH_MAX];
    struct stat old;
    *kept = NULL;
    if (follow_links(path, found) >= 0 || stat(path, &old) != 0 || !S_ISREG(old.st_mode) || !old.st_size)
        return WEFT_OK;
    TRY(weft_file_check(path, error)); /* its job may still be running */
    char *name = name_aside(path, is_numbered);
    WeftStatus status = name ? copy_file(path, name, error) : error_no_memory(error, 0);
    if (status == WEFT_OK)
        *kept = name;
    else
        free(name);
    return error_context(error, status, "the earlier contents of %s cannot be kept", path);
}
