/* A simulated disk. Syncing a file makes its data durable, and syncing a folder the names in it. */
#include "tests/survival/disk.h"

#include "tests/support/support.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MOST_CHANGES = 512,
    MOST_FILES = 128,
    MOST_DESCRIPTORS = 64,
    MOST_BYTES = 1 << 17,
    NAME_SIZE = 128,
    SECTOR = 512,
};

typedef struct disk_file {
    bool is_folder;
    char name[NAME_SIZE]; /* its present one, from the root; empty once it is removed */
    char bytes[MOST_BYTES];
    size_t size;
} disk_file;

typedef struct change {
    enum {
        NAMED,
        WRITTEN,
        SYNCED
    } kind;
    int file, folder;     /* the folder is that of the name that changed */
    char name[NAME_SIZE]; /* the new one */
    size_t size;          /* of the file afterwards */
    int64_t saved_step;
} change;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    const char *root; /* NULL unless recording */
    const int64_t *saved_step;
    pthread_t job_thread;
    int64_t last_saved_step;
    disk_file files[MOST_FILES]; /* the root is the first */
    int file_count;
    int opened[MOST_DESCRIPTORS]; /* each descriptor's file, or -1 */
    change changes[MOST_CHANGES];
    size_t change_count;
} disk;

void disk_record(const char *root, const int64_t *saved_step)
{
    disk.root = root;
    disk.saved_step = saved_step;
    disk.job_thread = pthread_self();
    disk.last_saved_step = 0;
    disk.files[0] = (disk_file){.is_folder = true, .name = "."};
    disk.file_count = 1;
    disk.change_count = 0;
    memset(disk.opened, -1, sizeof disk.opened);
}

size_t disk_stop(void)
{
    disk.root = NULL;
    return disk.change_count;
}

/* Takes the lock if it returns true. */
static bool begin_change(const char *path)
{
    if (!disk.root || (path && strncmp(path, disk.root, strlen(disk.root)) != 0))
        return false;
    pthread_mutex_lock(&lock);
    if (pthread_equal(pthread_self(), disk.job_thread))
        disk.last_saved_step = *disk.saved_step;
    return true;
}

static int find_file(const char *path, size_t length)
{
    const char *name = path + strlen(disk.root);
    length -= strlen(disk.root);
    for (int i = 0; i < disk.file_count; i++)
        if (strlen(disk.files[i].name) == length + 1 && memcmp(disk.files[i].name + 1, name, length) == 0)
            return i;
    return -1;
}

static change *add_change(int file)
{
    assert_in_range(disk.change_count, 0, MOST_CHANGES - 1);
    change *next = &disk.changes[disk.change_count++];
    *next = (change){.file = file, .size = disk.files[file].size, .saved_step = disk.last_saved_step};
    return next;
}

/* Gives a file the name `path`, or none. `beside` is any path in the same folder. */
static void name_file(int file, const char *path, const char *beside)
{
    int replaced = path ? find_file(path, strlen(path)) : -1;
    if (replaced >= 0)
        disk.files[replaced].name[0] = '\0';
    change *named = add_change(file);
    named->folder = find_file(beside, (size_t)(strrchr(beside, '/') - beside));
    if (path)
        snprintf(named->name, NAME_SIZE, ".%s", path + strlen(disk.root));
    memcpy(disk.files[file].name, named->name, NAME_SIZE);
}

static int add_file(const char *path, bool is_folder)
{
    assert_in_range(disk.file_count, 0, MOST_FILES - 1);
    disk_file *added = &disk.files[disk.file_count];
    added->is_folder = is_folder;
    added->size = 0;
    name_file(disk.file_count, path, path);
    return disk.file_count++;
}

void disk_opened(const char *path, int flags, int descriptor)
{
    if (descriptor < 0 || !begin_change(NULL))
        return;
    bool is_inside = strncmp(path, disk.root, strlen(disk.root)) == 0;
    int file = is_inside ? find_file(path, strlen(path)) : -1;
    assert_false(file >= 0 && flags & O_TRUNC); /* nothing may be overwritten in place */
    assert_in_range(descriptor, 0, MOST_DESCRIPTORS - 1);
    disk.opened[descriptor] = is_inside && file < 0 && flags & O_CREAT ? add_file(path, false) : file;
    pthread_mutex_unlock(&lock);
}

void disk_written(int descriptor, const void *bytes, ssize_t size)
{
    if (size <= 0 || !begin_change(NULL))
        return;
    if (disk.opened[descriptor] >= 0) {
        disk_file *file = &disk.files[disk.opened[descriptor]];
        size_t end = (size_t)lseek(descriptor, 0, SEEK_CUR);
        assert_in_range(end, size, MOST_BYTES);
        memcpy(file->bytes + end - size, bytes, (size_t)size);
        file->size = end > file->size ? end : file->size;
        add_change(disk.opened[descriptor])->kind = WRITTEN;
    }
    pthread_mutex_unlock(&lock);
}

void disk_synced(int descriptor)
{
    if (!begin_change(NULL))
        return;
    if (disk.opened[descriptor] >= 0)
        add_change(disk.opened[descriptor])->kind = SYNCED;
    pthread_mutex_unlock(&lock);
}

void disk_renamed(const char *from, const char *to)
{
    if (!begin_change(from))
        return;
    name_file(find_file(from, strlen(from)), to, from);
    pthread_mutex_unlock(&lock);
}

void disk_made_folder(const char *path)
{
    if (!begin_change(path))
        return;
    add_file(path, true);
    pthread_mutex_unlock(&lock);
}

/* What is left of a file. */
typedef struct remains {
    const char *name;
    size_t written, synced;
} remains;

static bool is_synced_between(int file, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++)
        if (disk.changes[i].kind == SYNCED && disk.changes[i].file == file)
            return true;
    return false;
}

static void keep_name(remains *left, const change *named)
{
    for (int file = 0; file < disk.file_count; file++)
        if (left[file].name && strcmp(left[file].name, named->name) == 0)
            left[file].name = NULL;
    left[named->file].name = named->name[0] ? named->name : NULL;
}

static void write_remains(const char *path, const disk_file *file, remains left, disk_loss loss,
                          random_stream *stream)
{
    FILE *out = fopen(path, "wb");
    if (!out)
        return; /* its folder was lost */
    size_t torn = loss == LOSE_SOME ? random_below(stream, 2 * (left.written - left.synced) + 1) : 0;
    size_t size = left.synced + torn < left.written ? left.synced + torn : left.written;
    uint64_t holes = random_below(stream, UINT32_MAX);
    for (size_t i = 0; i < size; i++) {
        uint64_t fate = i < left.synced ? 0 : random_mix(holes, i / SECTOR) % 4;
        fputc(fate < 2 ? file->bytes[i] : fate == 2 ? 0 : (int)random_below(stream, 256), out);
    }
    fclose(out);
}

int64_t disk_replay(const char *root, size_t count, disk_loss loss, bool ignore_syncs, random_stream *stream)
{
    remains left[MOST_FILES] = {0};
    for (size_t i = 0; i < count; i++) {
        const change *next = &disk.changes[i];
        if (next->kind == WRITTEN)
            left[next->file].written = next->size;
        if (next->kind == SYNCED && !ignore_syncs)
            left[next->file].synced = next->size;
        if (next->kind == NAMED && ((!ignore_syncs && is_synced_between(next->folder, i, count)) ||
                                    loss == LOSE_DATA || (loss == LOSE_SOME && random_below(stream, 2))))
            keep_name(left, next);
    }
    for (int file = 1; file < disk.file_count; file++) {
        char path[2 * NAME_SIZE + 256];
        if (!left[file].name)
            continue;
        snprintf(path, sizeof path, "%s/%s", root, left[file].name);
        if (disk.files[file].is_folder)
            mkdir(path, 0777);
        else
            write_remains(path, &disk.files[file], left[file], loss, stream);
    }
    return count ? disk.changes[count - 1].saved_step : 0;
}
