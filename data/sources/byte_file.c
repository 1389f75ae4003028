/* The bytes of a plain file, a gzip file or a member of a zip archive, read by offset. */
#include "data/sources/byte_file.h"

#include "core/storage/zip.h"

#include <string.h>
#include <unistd.h>
#include <zlib.h>

enum {
    PIECE_BYTES = 64 << 10,
    GZIP_WINDOW = MAX_WBITS + 16,
};

typedef struct inflater {
    z_stream stream;
    size_t packed_offset, position; /* in the file, and in what it unpacks to */
    bool is_between_members;
    uint8_t packed[PIECE_BYTES], discarded[PIECE_BYTES];
} inflater;

typedef struct opened {
    byte_file file;
    int descriptor;
    size_t start, stored_size; /* of its bytes in the descriptor's file */
    char *kept;
    inflater *gzip;
    zip_reader *archive;
    const zip_member *entry;
} opened;

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static opened *opened_new(error_state *error, const char *path, const char *member)
{
    opened *self = memory_allocate(error, 1, sizeof *self);
    if (!self)
        return NULL;
    *self = (opened){.file = {.path = path, .member = member}, .descriptor = -1};
    return self;
}

static bool notice_gzip(error_state *error, opened *self)
{
    uint8_t head[3];
    if (self->stored_size < sizeof head)
        return true;
    if (!byte_file_read(error, &self->file, 0, head, sizeof head))
        return false;
    if (memcmp(head, "\x1f\x8b\x08", sizeof head) != 0)
        return true;
    self->file.size = SIZE_MAX;
    self->file.is_compressed = true;
    self->gzip = memory_allocate(error, 1, sizeof *self->gzip);
    return self->gzip && (inflateInit2(&self->gzip->stream, GZIP_WINDOW) == Z_OK ||
                          FAIL(error, MR_OUT_OF_MEMORY, "%s: out of memory to unpack it", self->file.path));
}

byte_file *byte_file_open(error_state *error, const char *path, bool may_be_gzip)
{
    opened *self = opened_new(error, path, NULL);
    if (!self)
        return NULL;
    self->descriptor = file_open(error, path, &self->stored_size);
    self->file.size = self->stored_size;
    if (self->descriptor >= 0 && (!may_be_gzip || notice_gzip(error, self)))
        return &self->file;
    byte_file_close(&self->file);
    return NULL;
}

/* A member that is too large to be read at once is read where it lies, so that threads can share it. */
static bool bypass_archive(error_state *error, opened *self)
{
    file_part part;
    if (!zip_reader_locate(error, self->archive, self->entry, &part))
        return false;
    self->descriptor = part.descriptor;
    self->start = part.start;
    return true;
}

byte_file *byte_file_open_member(error_state *error, const char *path, const char *member)
{
    opened *self = opened_new(error, path, member);
    if (!self)
        return NULL;
    self->archive = zip_reader_open(error, path);
    self->entry = self->archive ? zip_reader_find(self->archive, member) : NULL;
    if (!self->entry) {
        error_set(error, MR_BAD_DATA, "%s: it no longer holds %s", path, member);
        byte_file_close(&self->file);
        return NULL;
    }
    self->file.size = self->entry->size;
    self->file.is_compressed = self->entry->is_compressed;
    if (self->file.is_compressed || self->file.size <= MEMORY_BUDGET || bypass_archive(error, self))
        return &self->file;
    byte_file_close(&self->file);
    return NULL;
}

void byte_file_close(byte_file *file)
{
    opened *self = (opened *)file;
    if (!self)
        return;
    if (self->descriptor >= 0)
        close(self->descriptor);
    if (self->gzip)
        inflateEnd(&self->gzip->stream);
    zip_reader_close(self->archive);
    memory_free(self->gzip);
    memory_free(self->kept);
    memory_free(self);
}

bool byte_file_truncated(error_state *error, const byte_file *file)
{
    return FAIL(error, MR_BAD_DATA, "%s: the file is truncated; fetch it again", file->path);
}

/* Unpacks until the output is full or the data ends. A file may be several gzip members, padded with zeros.
 */
static bool inflate_some(error_state *error, opened *self)
{
    inflater *gzip = self->gzip;
    z_stream *stream = &gzip->stream;
    while (stream->avail_out) {
        if (!stream->avail_in) {
            size_t size = smaller(PIECE_BYTES, self->stored_size - gzip->packed_offset);
            if (!file_read_at(error, self->file.path, self->descriptor, gzip->packed_offset, gzip->packed,
                              size))
                return false;
            gzip->packed_offset += size;
            stream->next_in = gzip->packed;
            stream->avail_in = (uInt)size;
        }
        if (gzip->is_between_members && !stream->avail_in)
            return true;
        if (gzip->is_between_members && !*stream->next_in) {
            stream->next_in++;
            stream->avail_in--;
            continue;
        }
        int result = inflate(stream, Z_NO_FLUSH);
        gzip->is_between_members = result == Z_STREAM_END;
        if (result == Z_STREAM_END)
            inflateReset(stream);
        else if (result == Z_BUF_ERROR)
            return byte_file_truncated(error, &self->file);
        else if (result != Z_OK)
            return FAIL(error, result == Z_MEM_ERROR ? MR_OUT_OF_MEMORY : MR_BAD_DATA,
                        "%s: it cannot be unpacked (%s); fetch it again", self->file.path,
                        stream->msg ? stream->msg : zError(result));
    }
    return true;
}

static bool read_gzip(error_state *error, opened *self, size_t offset, uint8_t *bytes, size_t size,
                      size_t *got)
{
    inflater *gzip = self->gzip;
    if (offset < gzip->position) {
        inflateReset(&gzip->stream);
        gzip->stream.avail_in = 0;
        gzip->packed_offset = 0;
        gzip->position = 0;
        gzip->is_between_members = false;
    }
    for (bool has_ended = false; *got < size && !has_ended;) {
        bool discards = gzip->position < offset;
        size_t wanted =
            discards ? smaller(offset - gzip->position, PIECE_BYTES) : smaller(size - *got, 1 << 30);
        gzip->stream.next_out = discards ? gzip->discarded : bytes + *got;
        gzip->stream.avail_out = (uInt)wanted;
        if (!inflate_some(error, self)) {
            gzip->position = SIZE_MAX; /* so that the next read starts again */
            return false;
        }
        has_ended = gzip->stream.avail_out > 0;
        gzip->position += wanted - gzip->stream.avail_out;
        *got += discards ? 0 : wanted - gzip->stream.avail_out;
    }
    return true;
}

bool byte_file_read_some(error_state *error, byte_file *file, size_t offset, void *bytes, size_t size,
                         size_t *got)
{
    opened *self = (opened *)file;
    *got = 0;
    if (self->gzip)
        return read_gzip(error, self, offset, bytes, size, got);
    if (offset >= file->size || !size)
        return true;
    *got = smaller(size, file->size - offset);
    if (self->kept) {
        memcpy(bytes, self->kept + offset, *got);
        return true;
    }
    return self->descriptor >= 0
               ? file_read_at(error, file->path, self->descriptor, self->start + offset, bytes, *got)
               : zip_reader_read(error, self->archive, self->entry, offset, bytes, *got);
}

bool byte_file_read(error_state *error, byte_file *file, size_t offset, void *bytes, size_t size)
{
    size_t got;
    return byte_file_read_some(error, file, offset, bytes, size, &got) &&
           (got == size || byte_file_truncated(error, file));
}

bool byte_file_verify(error_state *error, byte_file *file)
{
    opened *self = (opened *)file;
    if (self->archive)
        return zip_reader_verify(error, self->archive, self->entry);
    return !self->gzip || read_gzip(error, self, SIZE_MAX - 1, &(uint8_t){0}, 1, &(size_t){0});
}

bool byte_file_keep(error_state *error, byte_file *file)
{
    if (file->size > MEMORY_BUDGET)
        return true;
    char *bytes = memory_resize(error, NULL, file->size, 1);
    if (bytes && byte_file_read(error, file, 0, bytes, file->size)) {
        ((opened *)file)->kept = bytes;
        return true;
    }
    memory_free(bytes);
    return false;
}
