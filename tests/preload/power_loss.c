/* Records what a disk would still hold after a power cut; harness/power.py then plays the cut.
 *
 * It takes the place of fsync() and fdatasync() for all that lies under $POWER_LOSS_ROOT, so it
 * sees the result of writes however they were made. $POWER_LOSS_RECORD, on the same file system,
 * holds:
 *
 *   bytes/INODE    a file's content at its last sync
 *   entries/INODE  a folder's entries at its last sync: "d" or "f", inode, a space, name, NUL
 *   pinned/INODE   a link to each of those files, and each removed folder, so no inode is reused
 *
 * A kill in the middle of a file's sync leaves it partly recorded, as a real disk might. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PIECE_BYTES 65536

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

struct path {
    char text[PATH_MAX];
};

static void require(bool condition, const char *what)
{
    if (condition)
        return;
    fprintf(stderr, "power_loss: %s: %s\n", what, strerror(errno));
    abort();
}

static const char *setting(const char *name)
{
    const char *value = getenv(name);
    require(value != NULL, name);
    return value;
}

static struct path record_path(const char *part, ino_t inode)
{
    struct path path;
    snprintf(path.text, sizeof path.text, "%s/%s/%llu", setting("POWER_LOSS_RECORD"), part,
             (unsigned long long)inode);
    return path;
}

static struct path descriptor_path(int descriptor)
{
    struct path path;
    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", descriptor);
    return path;
}

static bool is_watched(int descriptor)
{
    struct path link = descriptor_path(descriptor);
    char target[PATH_MAX] = {0};
    const char *root = setting("POWER_LOSS_ROOT");
    size_t size = strlen(root);
    return readlink(link.text, target, sizeof target - 1) > 0 && strncmp(target, root, size) == 0 &&
           (target[size] == '/' || target[size] == 0);
}

/* False if the file has no name any more, and so cannot matter. */
static bool pin(int descriptor, ino_t inode)
{
    struct path from = descriptor_path(descriptor);
    struct path to = record_path("pinned", inode);
    if (linkat(AT_FDCWD, from.text, AT_FDCWD, to.text, AT_SYMLINK_FOLLOW) == 0 || errno == EEXIST)
        return true;
    require(errno == ENOENT, to.text);
    return false;
}

static void record_bytes(const struct stat *status)
{
    static char now[PIECE_BYTES];
    static char before[PIECE_BYTES];
    struct path from = record_path("pinned", status->st_ino);
    struct path to = record_path("bytes", status->st_ino);
    int file = open(from.text, O_RDONLY | O_CLOEXEC);
    int copy = open(to.text, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    require(file >= 0 && copy >= 0 && ftruncate(copy, status->st_size) == 0, to.text);
    /* Holes are skipped only where the copy has one too. */
    for (off_t at = 0; at < status->st_size; at += PIECE_BYTES) {
        off_t in_file = lseek(file, at, SEEK_DATA);
        off_t in_copy = lseek(copy, at, SEEK_DATA);
        at = in_file < 0 || (in_copy >= 0 && in_copy < in_file) ? in_copy : in_file;
        ssize_t size = at < 0 ? 0 : pread(copy, before, sizeof before, at);
        if (size > 0)
            size = pread(file, now, (size_t)size, at);
        require(size >= 0, from.text);
        if (size == 0)
            break;
        if (memcmp(now, before, (size_t)size) != 0)
            require(pwrite(copy, now, (size_t)size, at) == size, to.text);
    }
    close(copy);
    close(file);
}

static void record_entry(DIR *folder, const char *name, FILE *out)
{
    int entry = openat(dirfd(folder), name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (entry < 0)
        return; /* removed just now */
    require(fstat(entry, &status) == 0, name);
    bool is_folder = S_ISDIR(status.st_mode);
    bool is_kept = is_folder || pin(entry, status.st_ino);
    close(entry);
    if (is_kept)
        fprintf(out, "%c%llu %s%c", is_folder ? 'd' : 'f', (unsigned long long)status.st_ino, name,
                0);
    else
        record_entry(folder, name, out); /* it may have been replaced rather than removed */
}

static void record_entries(int descriptor, ino_t inode)
{
    struct path from = descriptor_path(descriptor);
    struct path draft = record_path("entries", 0);
    struct path to = record_path("entries", inode);
    DIR *folder = opendir(from.text);
    FILE *out = fopen(draft.text, "we");
    require(folder != NULL && out != NULL, to.text);
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            record_entry(folder, entry->d_name, out);
    closedir(folder);
    require(fclose(out) == 0 && rename(draft.text, to.text) == 0, to.text);
}

int fsync(int fd)
{
    struct stat status;
    if (!is_watched(fd) || fstat(fd, &status) != 0)
        return (int)syscall(SYS_fsync, fd);
    pthread_mutex_lock(&lock);
    if (S_ISDIR(status.st_mode))
        record_entries(fd, status.st_ino);
    else if (pin(fd, status.st_ino) && fstat(fd, &status) == 0)
        record_bytes(&status);
    pthread_mutex_unlock(&lock);
    return 0;
}

int fdatasync(int fildes)
{
    return fsync(fildes);
}

static bool is_empty(DIR *folder)
{
    int count = 0;
    while (count <= 2 && readdir(folder))
        count++;
    return count == 2;
}

/* A folder cannot be linked, so it is moved away instead of removed. */
int rmdir(const char *path)
{
    DIR *folder = opendir(path);
    struct stat status;
    bool keeps = folder && is_watched(dirfd(folder)) && is_empty(folder) &&
                 fstat(dirfd(folder), &status) == 0;
    if (folder)
        closedir(folder);
    if (!keeps)
        return unlinkat(AT_FDCWD, path, AT_REMOVEDIR);
    struct path to = record_path("pinned", status.st_ino);
    return rename(path, to.text);
}
