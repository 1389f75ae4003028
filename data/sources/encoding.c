/* Text is UTF-8, or what its byte order mark or its reader declares. iconv does the rest. */
#include "data/sources/encoding.h"

#include <errno.h>
#include <iconv.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

enum {
    LAST_CHARACTER = 0x10ffff,
    MOST_GROWTH = 4, /* in bytes of UTF-8 for a byte */
};

text_encoding encoding_of(const void *head, size_t size, const char *declared)
{
    static const struct {
        const char *bytes;
        text_encoding means;
    } marks[] = {
        {"\xef\xbb\xbf", {NULL, 3}},   {"\xff\xfe\0\0", {"UTF-32LE", 4}}, {"\0\0\xfe\xff", {"UTF-32BE", 4}},
        {"\xff\xfe", {"UTF-16LE", 2}}, {"\xfe\xff", {"UTF-16BE", 2}},
    };
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (size >= marks[i].means.mark_bytes && memcmp(head, marks[i].bytes, marks[i].means.mark_bytes) == 0)
            return marks[i].means;
    bool is_utf8 =
        !declared || !*declared || strcasecmp(declared, "utf-8") == 0 || strcasecmp(declared, "utf8") == 0;
    return (text_encoding){is_utf8 ? NULL : declared, 0};
}

/* Converts until the input ends or is unsound, or the output is full, and changes the sizes to what it read
 * and wrote. False, with errno, if there is no such conversion. */
static bool convert(const char *from, const char *to, const char *input, size_t *input_size, void *output,
                    size_t *output_size)
{
    iconv_t converter = iconv_open(to, from);
    if ((intptr_t)converter == -1)
        return false;
    char *next = (char *)input;
    char *end = output;
    size_t unread = *input_size;
    size_t room = *output_size;
    iconv(converter, &next, &unread, &end, &room);
    iconv(converter, NULL, NULL, &end, &room); /* some hold a letter back, in case an accent follows */
    iconv_close(converter);
    *input_size -= unread;
    *output_size -= room;
    return true;
}

static bool refuse_name(error_state *error, const char *path, const char *name)
{
    if (errno != EINVAL)
        return error_out_of_memory(error);
    return FAIL(error, MR_INVALID_ARGUMENT,
                "%s: there is no encoding \"%s\"; give --encoding (in C, .encoding) a name that `iconv -l` "
                "lists, such as windows-1252, latin1 or utf-16le",
                path, name);
}

bool encoding_check_name(error_state *error, const char *path, const char *name)
{
    char nothing;
    return !name || convert(name, "UTF-8", "", &(size_t){0}, &nothing, &(size_t){0}) ||
           refuse_name(error, path, name);
}

/* How many bytes one conversion finds sound. iconv lets numbers beyond Unicode's last through. */
static size_t check_piece(const char *bytes, size_t size)
{
    wchar_t characters[2048];
    size_t written = sizeof characters;
    size = size < written ? size : written;
    if (!convert("UTF-8", "WCHAR_T", bytes, &size, characters, &written))
        return 0;
    for (size_t i = 0; i < written / sizeof *characters; i++)
        if (characters[i] > LAST_CHARACTER) {
            written = i * sizeof *characters;
            return convert("UTF-8", "WCHAR_T", bytes, &size, characters, &written) ? size : 0;
        }
    return size;
}

static size_t ascii_length(const char *bytes, size_t size)
{
    size_t length = 0;
    for (uint64_t word; length + sizeof word <= size; length += sizeof word) {
        memcpy(&word, bytes + length, sizeof word);
        if (word & 0x8080808080808080)
            break;
    }
    while (length < size && (uint8_t)bytes[length] < 0x80)
        length++;
    return length;
}

static size_t valid_length(const char *bytes, size_t size)
{
    size_t length = 0;
    for (size_t sound = 1; sound && length < size; length += sound) {
        length += ascii_length(bytes + length, size - length);
        sound = length < size ? check_piece(bytes + length, size - length) : 0;
    }
    return length;
}

size_t utf8_text_length(const char *bytes, size_t size)
{
    return valid_length(bytes, strnlen(bytes, size));
}

bool utf8_is_valid(const uint8_t *bytes, size_t size)
{
    return valid_length((const char *)bytes, size) == size;
}

void lines_count(line_counter *lines, const char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        lines->ended += bytes[i] == '\r' || (bytes[i] == '\n' && lines->last != '\r');
        lines->last = bytes[i];
    }
}

bool encoding_refuse(error_state *error, const char *path, const char *name, line_counter lines)
{
    return FAIL(error, MR_BAD_DATA,
                "%s line %" PRId64
                ": this is not text in %s; save the file as UTF-8, or name its encoding with "
                "--encoding (in C, .encoding), such as windows-1252 or utf-16le",
                path, lines.ended + 1, name ? name : "UTF-8");
}

const char *encoding_to_utf8(error_state *error, scratch *memory, const char *path, const char *declared,
                             const char *bytes, size_t *size)
{
    text_encoding from = encoding_of(bytes, *size, declared);
    const char *text = bytes + from.mark_bytes;
    size_t stored = *size - from.mark_bytes;
    size_t used = stored;
    *size = stored;
    if (from.name) {
        char *converted = scratch_take(error, memory, stored + 1, MOST_GROWTH);
        *size = (stored + 1) * MOST_GROWTH;
        if (!converted || !(convert(from.name, "UTF-8", text, &used, converted, size) ||
                            refuse_name(error, path, from.name)))
            return NULL;
        text = converted;
    }
    size_t sound = utf8_text_length(text, *size);
    if (used == stored && sound == *size)
        return text;
    line_counter lines = {0};
    lines_count(&lines, text, sound);
    encoding_refuse(error, path, from.name, lines);
    return NULL;
}
