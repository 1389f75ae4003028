/* Reading and writing TensorBoard's event files.
 *
 * A running TensorBoard keeps its place in a file, so a file is never cut. To drop steps, the rest is copied
 * to a file with a later name. The older file is the true one until it is removed, which makes a crash
 * harmless. Each file opens with a session's start at step 0, which makes TensorBoard start afresh. */
#include "estimator/summaries/events.h"

#include "core/base/text/printable.h"
#include "core/base/threads/clock.h"
#include "core/storage/file.h"

#include "estimator/summaries/event.pb-c.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define NAME_PREFIX "events.out.tfevents."
#define NAME_SUFFIX ".millrace"
#define SECONDS_FOR_LOCK 5

enum {
    LARGEST_FILE = 1 << 30,
    SESSION_START = 1,
    OPENING_RECORDS = 2,
};

/* Our files in a folder, and the sound start of the oldest. */
typedef struct event_files {
    name_list paths;
    double newest_time;
    uint8_t *bytes; /* to free with memory_free */
    size_t size, kept_size, kept_records;
} event_files;

static bool list_files(arena *memory, const char *folder, event_files *files)
{
    name_list names = {0};
    if (file_is_folder(folder) && !folder_list(memory, folder, &names))
        return false;
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        if (strncmp(name, NAME_PREFIX, strlen(NAME_PREFIX)) != 0 || !file_has_suffix(name, NAME_SUFFIX))
            continue;
        const char *path = arena_format(memory, "%s/%s", folder, name);
        if (!path || !LIST_PUSH(memory, &files->paths, path))
            return false;
        files->newest_time = (double)strtoll(name + strlen(NAME_PREFIX), NULL, 10);
    }
    return true;
}

static void *take_for_parser(void *memory, size_t size)
{
    return arena_allocate(memory, 1, size);
}

static void leave_to_arena(void *memory, void *pointer)
{
    (void)memory;
    (void)pointer;
}

static void collect(arena *memory, const Board__Event *event, event_scalars *scalars)
{
    for (size_t i = 0; event->summary && i < event->summary->n_scalars; i++) {
        const Board__Scalar *scalar = event->summary->scalars[i];
        (void)LIST_PUSH(memory, scalars,
                        (event_scalar){arena_string(memory, scalar->tag), event->step, scalar->value});
    }
}

/* Passes over the next record, unless it is damaged or follows `last_step`. `scalars` may be NULL. */
static bool keep_record(arena *memory, const tfrecord_tables *tables, event_files *files, int64_t last_step,
                        event_scalars *scalars)
{
    size_t size;
    const uint8_t *data =
        tfrecord_unwrap(tables, files->bytes + files->kept_size, files->size - files->kept_size, &size);
    arena scratch = {.error = memory->error};
    ProtobufCAllocator allocator = {take_for_parser, leave_to_arena, &scratch};
    const Board__Event *event = data ? board__event__unpack(&allocator, size, data) : NULL;
    bool is_kept = event && (!event->summary || event->step <= last_step);
    if (is_kept) {
        if (scalars)
            collect(memory, event, scalars);
        files->kept_size += TFRECORD_HEADER_BYTES + size + TFRECORD_CHECKSUM_BYTES;
        files->kept_records++;
    }
    arena_free(&scratch);
    return is_kept && !memory->error->code;
}

static bool read_files(arena *memory, const tfrecord_tables *tables, const char *folder, int64_t last_step,
                       event_files *files, event_scalars *scalars)
{
    if (list_files(memory, folder, files) && files->paths.count)
        files->bytes = file_read(memory->error, files->paths.items[0], LARGEST_FILE, &files->size);
    while (files->bytes && keep_record(memory, tables, files, last_step, scalars))
        continue;
    return !memory->error->code;
}

bool events_read(arena *memory, const char *folder, event_scalars *scalars)
{
    tfrecord_tables tables;
    tfrecord_fill_tables(&tables);
    event_files files = {0};
    *scalars = (event_scalars){0};
    bool read = read_files(memory, &tables, folder, INT64_MAX, &files, scalars);
    memory_free(files.bytes);
    return read;
}

bool events_move(error_state *error, const char *folder, const char *to)
{
    arena scratch = {.error = error};
    event_files files = {0};
    bool moved = list_files(&scratch, folder, &files) && (!files.paths.count || folder_create(error, to));
    for (size_t i = 0; moved && i < files.paths.count; i++) {
        const char *path = arena_format(&scratch, "%s%s", to, files.paths.items[i] + strlen(folder));
        moved = path && file_rename(error, files.paths.items[i], path);
    }
    arena_free(&scratch);
    return moved;
}

static bool write_event(event_writer *writer, arena *memory, Board__Event *event)
{
    event->wall_time = clock_calendar_seconds();
    size_t size = board__event__get_packed_size(event);
    size_t total = TFRECORD_HEADER_BYTES + size + TFRECORD_CHECKSUM_BYTES;
    uint8_t *record = arena_allocate(memory, total, 1);
    if (!record)
        return false;
    board__event__pack(event, record + TFRECORD_HEADER_BYTES);
    tfrecord_wrap(&writer->tables, record, size);
    return file_append(memory->error, writer->path, writer->descriptor, record, total);
}

static bool write_opening(event_writer *writer)
{
    char version[] = "brain.Event:2";
    Board__Session session = BOARD__SESSION__INIT;
    Board__Event first = BOARD__EVENT__INIT;
    Board__Event second = BOARD__EVENT__INIT;
    first.file_version = version;
    session.status = SESSION_START;
    second.session = &session;
    return write_event(writer, &writer->memory, &first) && write_event(writer, &writer->memory, &second);
}

static bool start_file(event_writer *writer, const char *folder, const event_files *files)
{
    error_state *error = writer->memory.error;
    double now = clock_calendar_seconds();
    writer->path = arena_format(&writer->memory, "%s/" NAME_PREFIX "%010.0f" NAME_SUFFIX, folder,
                                now > files->newest_time + 1 ? now : files->newest_time + 1);
    writer->descriptor = writer->path ? file_open_to_append(error, writer->path) : -1;
    if (writer->descriptor < 0)
        return false;
    bool started =
        files->kept_records > OPENING_RECORDS
            ? file_append(error, writer->path, writer->descriptor, files->bytes, files->kept_size) &&
                  file_sync(error, writer->path, writer->descriptor)
            : write_opening(writer);
    if (!started)
        file_remove(error, writer->path);
    /* The oldest goes last, since those between may be unfinished copies. */
    for (size_t i = files->paths.count; started && i-- > 0;)
        started = file_remove(error, files->paths.items[i]);
    return started;
}

/* Several evaluators may follow one job. Where the file system has no locks, they go without. */
static bool lock_folder(event_writer *writer, const char *folder)
{
    writer->lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    double deadline = clock_seconds() + SECONDS_FOR_LOCK;
    while (flock(writer->lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        if (clock_seconds() > deadline)
            return FAIL(writer->memory.error, MR_IO_ERROR, "%s: another process is writing there", folder);
        clock_sleep(0.005);
    }
    return true;
}

bool event_writer_open(event_writer *writer, error_state *error, const char *folder, int64_t last_step)
{
    *writer = (event_writer){.memory = {.error = error}, .lock = -1, .descriptor = -1};
    tfrecord_fill_tables(&writer->tables);
    event_files files = {0};
    bool opened = folder_create(error, folder) && lock_folder(writer, folder) &&
                  read_files(&writer->memory, &writer->tables, folder, last_step, &files, NULL);
    if (opened && files.paths.count == 1 && files.kept_size == files.size &&
        files.kept_records >= OPENING_RECORDS) {
        writer->path = files.paths.items[0];
        writer->descriptor = file_open_to_append(error, writer->path);
    } else if (opened) {
        start_file(writer, folder, &files);
    }
    memory_free(files.bytes);
    return !error->code;
}

bool event_writer_add(event_writer *writer, const event_scalar *scalars, size_t count)
{
    arena scratch = {.error = writer->memory.error};
    Board__Scalar *values = arena_allocate(&scratch, count, sizeof *values);
    Board__Summary summary = BOARD__SUMMARY__INIT;
    summary.scalars = arena_allocate(&scratch, count, sizeof *summary.scalars);
    summary.n_scalars = count;
    Board__Event event = BOARD__EVENT__INIT;
    event.summary = &summary;
    for (size_t i = 0; values && summary.scalars && i < count; i++) {
        board__scalar__init(&values[i]);
        values[i].tag = printable_copy(&scratch, scalars[i].tag);
        values[i].value = (float)scalars[i].value;
        summary.scalars[i] = &values[i];
        event.step = scalars[i].step;
    }
    bool written = !scratch.error->code && write_event(writer, &scratch, &event);
    arena_free(&scratch);
    return written;
}

void event_writer_close(event_writer *writer)
{
    if (!writer->memory.error)
        return;
    if (writer->descriptor >= 0)
        close(writer->descriptor);
    if (writer->lock >= 0)
        close(writer->lock);
    arena_free(&writer->memory);
    *writer = (event_writer){0};
}
