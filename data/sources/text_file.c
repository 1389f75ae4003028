/* A text file as UTF-8, by offset. */
#include "data/sources/text_file.h"

#include "core/base/text/text.h"
#include "data/sources/encoding.h"

#include <stdio.h>
#include <string.h>

enum {
    PIECE_BYTES = 32 << 10,
    MOST_INPUT_BYTES = 256 << 20,
};

static bool convert_whole(error_state *error, const char *declared, text_file *file)
{
    char *bytes = memory_resize(error, NULL, file->size, 1);
    if (bytes && byte_file_read(error, file->stored, 0, bytes, file->size))
        file->converted = encoding_to_utf8(error, &file->memory, file->path, declared, bytes, &file->size);
    memory_free(bytes);
    return file->converted != NULL;
}

bool text_file_open(error_state *error, const char *path, const char *declared, text_file *file)
{
    uint8_t head[4];
    size_t got;
    *file = (text_file){.path = path, .stored = byte_file_open(error, path, false)};
    if (!file->stored || !byte_file_read_some(error, file->stored, 0, head, sizeof head, &got))
        return false;
    if (!got)
        return FAIL(error, MR_BAD_DATA, "%s: the file is empty; fetch it again", path);
    file->size = file->stored->size;
    return !encoding_of(head, got, declared).name || convert_whole(error, declared, file);
}

bool text_file_open_input(error_state *error, const char *declared, text_file *file)
{
    *file = (text_file){.path = STANDARD_INPUT_NAME};
    arena memory = {.error = error};
    text whole = {.memory = &memory};
    char piece[PIECE_BYTES];
    for (size_t got; !error->code && (got = fread(piece, 1, sizeof piece, stdin));) {
        text_append_bytes(&whole, piece, got);
        if (whole.length > MOST_INPUT_BYTES)
            error_set(error, MR_UNSUPPORTED, "%s: it is over the limit of 256 MiB; give it as a file",
                      file->path);
    }
    if (ferror(stdin))
        file_fail(error, file->path, "read it");
    if (!whole.length)
        error_set(error, MR_BAD_DATA, "%s: it is empty; give a sentence on each line", file->path);
    file->size = whole.length;
    const char *bytes = error->code ? NULL : scratch_copy(error, &file->memory, whole.bytes, whole.length);
    arena_free(&memory);
    file->converted =
        bytes ? encoding_to_utf8(error, &file->memory, file->path, declared, bytes, &file->size) : NULL;
    return file->converted != NULL;
}

void text_file_close(text_file *file)
{
    byte_file_close(file->stored);
    scratch_free(&file->memory);
}

/* Lines are counted only now, so that a sound file does not pay for it. */
static bool refuse_at(error_state *error, const text_file *file, size_t fault, char *piece)
{
    line_counter lines = {0};
    for (size_t offset = 0, size; offset < fault; offset += size) {
        size = fault - offset < PIECE_BYTES ? fault - offset : PIECE_BYTES;
        if (!byte_file_read(error, file->stored, offset, piece, size))
            return false;
        lines_count(&lines, piece, size);
    }
    return encoding_refuse(error, file->path, NULL, lines);
}

bool text_file_check(error_state *error, const text_file *file)
{
    char piece[PIECE_BYTES];
    for (size_t offset = 0, got, sound; !file->converted && offset < file->size; offset += sound) {
        if (!text_file_read(error, file, offset, piece, sizeof piece, &got))
            return false;
        sound = utf8_text_length(piece, got);
        if (!sound)
            return refuse_at(error, file, offset, piece);
    }
    return true;
}

bool text_file_read(error_state *error, const text_file *file, size_t offset, void *bytes, size_t size,
                    size_t *got)
{
    if (!file->converted)
        return byte_file_read_some(error, file->stored, offset, bytes, size, got);
    size_t left = offset < file->size ? file->size - offset : 0;
    *got = size < left ? size : left;
    memcpy(bytes, file->converted + file->size - left, *got);
    return true;
}
