/* Zip archives, read and written by libzip. */
#include "core/storage/zip.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>
#include <zip.h>

enum {
    MOST_RATIO = 1100,   /* deflate cannot do better than 1032 to 1 */
    FIRST_DOS_DATE = 33, /* 1 January 1980 */
    PIECE_BYTES = 32 << 10,
};

struct zip_reader {
    arena memory;
    const char *path;
    int descriptor;
    size_t file_size, file_position; /* of the archive, as libzip reads it */
    int cause;                       /* errno, after a read has failed */
    zip_t *archive;
    zip_member *members;
    size_t count;
    const zip_member *current; /* the member that `stream` reads, now at `position` */
    zip_file_t *stream;
    size_t position;
    bool has_skipped; /* so that libzip cannot check the CRC */
};

bool zip_has_signature(const void *head, size_t size)
{
    return size >= 4 && (memcmp(head, "PK\3\4", 4) == 0 || memcmp(head, "PK\5\6", 4) == 0);
}

static bool cannot_read(error_state *error, const char *path, zip_error_t *cause)
{
    int code = zip_error_code_zip(cause);
    if (code == ZIP_ER_NOZIP)
        return FAIL(error, MR_BAD_DATA,
                    "%s: the zip archive is truncated (cut short) or damaged; copy or download it again",
                    path);
    if (code == ZIP_ER_MEMORY)
        return FAIL(error, MR_OUT_OF_MEMORY, "%s: out of memory", path);
    if (code == ZIP_ER_COMPNOTSUPP || code == ZIP_ER_ENCRNOTSUPP || code == ZIP_ER_NOPASSWD)
        return FAIL(error, MR_UNSUPPORTED, "%s: cannot unpack it (%s); zip it again with the usual settings",
                    path, zip_error_strerror(cause));
    return FAIL(error, MR_BAD_DATA, "%s: the zip archive is damaged (%s); copy or download it again", path,
                zip_error_strerror(cause));
}

static bool list_members(error_state *error, zip_reader *reader)
{
    reader->count = (size_t)zip_get_num_entries(reader->archive, 0);
    reader->members = arena_allocate(&reader->memory, reader->count, sizeof *reader->members);
    for (size_t i = 0; reader->members && i < reader->count; i++) {
        zip_stat_t status;
        if (zip_stat_index(reader->archive, i, 0, &status) != 0)
            return cannot_read(error, reader->path, zip_get_error(reader->archive));
        bool is_compressed = status.comp_method != ZIP_CM_STORE;
        if (status.size / (is_compressed ? MOST_RATIO : 1) > reader->file_size)
            return FAIL(error, MR_BAD_DATA,
                        "%s: the zip archive is damaged: it cannot hold the %zu bytes of %s", reader->path,
                        (size_t)status.size, status.name);
        reader->members[i] = (zip_member){status.name, status.size, is_compressed, false};
    }
    return reader->members != NULL;
}

static zip_int64_t read_archive(zip_reader *reader, void *data, size_t size)
{
    ssize_t got;
    while ((got = pread(reader->descriptor, data, size, (off_t)reader->file_position)) < 0 && errno == EINTR)
        continue;
    reader->cause = errno;
    reader->file_position += got > 0 ? (size_t)got : 0;
    return got;
}

/* A libzip source for the reader's file. */
static zip_int64_t read_through(void *state, void *data, zip_uint64_t size, zip_source_cmd_t command)
{
    zip_reader *reader = state;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_SEEKABLE;
    case ZIP_SOURCE_STAT:
        *(zip_stat_t *)data = (zip_stat_t){.valid = ZIP_STAT_SIZE, .size = reader->file_size};
        return sizeof(zip_stat_t);
    case ZIP_SOURCE_READ:
        return read_archive(reader, data, size);
    case ZIP_SOURCE_SEEK: {
        zip_int64_t position =
            zip_source_seek_compute_offset(reader->file_position, reader->file_size, data, size, NULL);
        reader->file_position = position < 0 ? reader->file_size : (size_t)position;
        return 0;
    }
    case ZIP_SOURCE_TELL:
        return (zip_int64_t)reader->file_position;
    case ZIP_SOURCE_ERROR:
        return zip_error_to_data(&(zip_error_t){.zip_err = ZIP_ER_READ, .sys_err = reader->cause}, data,
                                 size);
    default:
        return 0;
    }
}

static bool open_archive(error_state *error, zip_reader *reader)
{
    reader->descriptor = file_open(error, reader->path, &reader->file_size);
    if (reader->descriptor < 0)
        return false;
    zip_error_t cause;
    zip_error_init(&cause);
    zip_source_t *source = zip_source_function_create(read_through, reader, &cause);
    reader->archive = source ? zip_open_from_source(source, ZIP_RDONLY, &cause) : NULL;
    if (!reader->archive) {
        zip_source_free(source);
        cannot_read(error, reader->path, &cause);
    }
    zip_error_fini(&cause);
    return reader->archive && list_members(error, reader);
}

zip_reader *zip_reader_open(error_state *error, const char *path)
{
    zip_reader *reader = memory_allocate(error, 1, sizeof *reader);
    if (!reader)
        return NULL;
    reader->memory.error = error;
    reader->descriptor = -1;
    reader->path = arena_string(&reader->memory, path);
    if (reader->path && open_archive(error, reader))
        return reader;
    zip_reader_close(reader);
    return NULL;
}

static void close_stream(zip_reader *reader)
{
    if (reader->stream)
        zip_fclose(reader->stream);
    reader->stream = NULL;
    reader->position = 0;
    reader->has_skipped = false;
}

void zip_reader_close(zip_reader *reader)
{
    if (!reader)
        return;
    close_stream(reader);
    if (reader->archive)
        zip_discard(reader->archive);
    if (reader->descriptor >= 0)
        close(reader->descriptor);
    arena_free(&reader->memory);
    memory_free(reader);
}

const zip_member *zip_reader_members(const zip_reader *reader, size_t *count)
{
    *count = reader->count;
    return reader->members;
}

const zip_member *zip_reader_find(const zip_reader *reader, const char *name)
{
    for (size_t i = 0; i < reader->count; i++)
        if (strcmp(reader->members[i].name, name) == 0)
            return &reader->members[i];
    return NULL;
}

static bool read_exactly(error_state *error, zip_reader *reader, void *bytes, size_t wanted, size_t expected)
{
    zip_int64_t got = zip_fread(reader->stream, bytes, wanted);
    if (got < 0 || zip_error_code_zip(zip_file_get_error(reader->stream)) != ZIP_ER_OK)
        return cannot_read(error, reader->path, zip_file_get_error(reader->stream));
    reader->position += (size_t)got;
    return (size_t)got == expected ||
           FAIL(error, MR_BAD_DATA, "%s: the zip archive is damaged: %s is not of its stated size",
                reader->path, reader->current->name);
}

static bool move_to(error_state *error, zip_reader *reader, const zip_member *member, size_t offset)
{
    if (member != reader->current || (member->is_compressed && offset < reader->position))
        close_stream(reader);
    reader->current = member;
    if (!reader->stream)
        reader->stream = zip_fopen_index(reader->archive, (zip_uint64_t)(member - reader->members), 0);
    if (!reader->stream)
        return cannot_read(error, reader->path, zip_get_error(reader->archive));
    if (!member->is_compressed && offset != reader->position) {
        reader->has_skipped |= offset > reader->position;
        reader->position = offset;
        return zip_fseek(reader->stream, (zip_int64_t)offset, SEEK_SET) == 0 ||
               cannot_read(error, reader->path, zip_file_get_error(reader->stream));
    }
    while (reader->position < offset) {
        char skipped[PIECE_BYTES];
        size_t size = offset - reader->position < sizeof skipped ? offset - reader->position : sizeof skipped;
        if (!read_exactly(error, reader, skipped, size, size))
            return false;
    }
    return true;
}

bool zip_reader_read(error_state *error, zip_reader *reader, const zip_member *member, size_t offset,
                     void *bytes, size_t size)
{
    if (offset > member->size || size > member->size - offset)
        return FAIL(error, MR_BAD_DATA, "%s: %s is truncated (cut short): it has only %zu bytes",
                    reader->path, member->name, member->size);
    /* libzip looks at the CRC only on a read past the end. */
    bool read = move_to(error, reader, member, offset) && read_exactly(error, reader, bytes, size, size) &&
                (reader->position < member->size || read_exactly(error, reader, &(char){0}, 1, 0));
    if (read && reader->position == member->size && !reader->has_skipped)
        reader->members[member - reader->members].is_verified = true;
    if (!read || reader->position == member->size)
        close_stream(reader);
    return read;
}

/* libzip does not tell where a member starts, but reading its first byte shows that. */
bool zip_reader_locate(error_state *error, zip_reader *reader, const zip_member *member, file_part *part)
{
    close_stream(reader);
    if (!move_to(error, reader, member, 0) || !read_exactly(error, reader, &(char){0}, 1, 1))
        return false;
    *part =
        (file_part){fcntl(reader->descriptor, F_DUPFD_CLOEXEC, 0), reader->file_position - 1, member->size};
    close_stream(reader);
    return part->descriptor >= 0 || file_fail(error, reader->path, "open it");
}

static bool verify_member(error_state *error, zip_reader *reader, const zip_member *member)
{
    close_stream(reader);
    char piece[PIECE_BYTES];
    for (size_t offset = 0; !member->is_verified; offset += sizeof piece) {
        size_t size = member->size - offset < sizeof piece ? member->size - offset : sizeof piece;
        if (!zip_reader_read(error, reader, member, offset, piece, size))
            return false;
    }
    return true;
}

bool zip_reader_verify(error_state *error, zip_reader *reader, const zip_member *member)
{
    if (member)
        return verify_member(error, reader, member);
    for (size_t i = 0; i < reader->count; i++)
        if (!verify_member(error, reader, &reader->members[i]))
            return false;
    return true;
}

void *zip_reader_unpack(error_state *error, zip_reader *reader, const zip_member *member, size_t limit)
{
    if (member->size > limit) {
        error_set(error, MR_UNSUPPORTED, "%s: %s unpacks to %zu bytes, over the limit of %zu", reader->path,
                  member->name, member->size, limit);
        return NULL;
    }
    char *bytes = memory_allocate_aligned(error, member->size + 1, 1);
    if (bytes && zip_reader_read(error, reader, member, 0, bytes, member->size)) {
        bytes[member->size] = '\0';
        return bytes;
    }
    memory_free(bytes);
    return NULL;
}

/* A libzip source for an archive that does not exist yet, and whose bytes go to a file writer. */
static zip_int64_t write_through(void *state, void *data, zip_uint64_t size, zip_source_cmd_t command)
{
    file_writer *writer = state;
    const zip_source_args_seek_t *seek = data;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_WRITABLE;
    case ZIP_SOURCE_STAT:
        zip_stat_init(data);
        return sizeof(zip_stat_t);
    case ZIP_SOURCE_WRITE:
        return file_writer_append(writer, data, size) ? (zip_int64_t)size : -1;
    case ZIP_SOURCE_SEEK_WRITE:
        return lseek(writer->descriptor, seek->offset, seek->whence) < 0 ? -1 : 0;
    case ZIP_SOURCE_TELL_WRITE:
        return lseek(writer->descriptor, 0, SEEK_CUR);
    case ZIP_SOURCE_ERROR:
        return zip_error_to_data(&(zip_error_t){.zip_err = ZIP_ER_WRITE}, data, size);
    default:
        return 0;
    }
}

static zip_source_t *source_of(error_state *error, zip_t *archive, piece_list pieces)
{
    zip_buffer_fragment_t *fragments = memory_allocate(error, pieces.count, sizeof *fragments);
    for (size_t i = 0; fragments && i < pieces.count; i++)
        fragments[i] = (zip_buffer_fragment_t){(zip_uint8_t *)pieces.items[i].bytes, pieces.items[i].size};
    zip_source_t *source = fragments ? zip_source_buffer_fragment(archive, fragments, pieces.count, 0) : NULL;
    memory_free(fragments);
    return source;
}

static bool add_member(error_state *error, zip_t *archive, const zip_entry *entry)
{
    zip_source_t *source = source_of(error, archive, entry->contents);
    zip_int64_t index = source ? zip_file_add(archive, entry->name, source, 0) : -1;
    if (index < 0) {
        zip_source_free(source);
        return false;
    }
    return zip_set_file_compression(archive, (zip_uint64_t)index, ZIP_CM_STORE, 0) == 0 &&
           zip_file_set_dostime(archive, (zip_uint64_t)index, 0, FIRST_DOS_DATE, 0) == 0;
}

bool zip_write(file_writer *writer, const zip_entry *entries, size_t count)
{
    zip_source_t *source = zip_source_function_create(write_through, writer, NULL);
    zip_t *archive = source ? zip_open_from_source(source, ZIP_TRUNCATE, NULL) : NULL;
    if (!archive) {
        zip_source_free(source);
        return FAIL(writer->error, MR_OUT_OF_MEMORY, "%s: out of memory", writer->path);
    }
    size_t added = 0;
    while (added < count && add_member(writer->error, archive, &entries[added]))
        added++;
    if (added == count && zip_close(archive) == 0)
        return true;
    error_set(writer->error, MR_IO_ERROR, "%s: cannot write it: %s", writer->path, zip_strerror(archive));
    zip_discard(archive);
    return false;
}
