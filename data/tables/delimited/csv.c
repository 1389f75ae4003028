/* Delimited text, as spreadsheets and scripts write it, read row by row.
 *
 * Not every writer quotes, so a quote that starts a field may be just the first character of a sentence. It
 * is taken as that if no quote ends the field, or if the field would swallow what look like other rows. */
#include "data/tables/delimited/csv.h"

#include "data/tables/delimited/json_rows.h"
#include "data/tables/delimited/swallowed.h"

#include <inttypes.h>
#include <string.h>

enum {
    END = -1,
    MOST_FIELDS = 1 << 20,
};

/* How far a quoted field may reach. */
typedef enum reach {
    REACH_NOTHING,
    REACH_LINE,
    REACH_FILE,
} reach;

bool csv_open(error_state *error, const char *path, const char *encoding, csv_file *file)
{
    *file = (csv_file){.data.line = 1};
    return text_file_open(error, path, encoding, &file->text);
}

void csv_close(csv_file *file)
{
    text_file_close(&file->text);
    scratch_free(&file->memory);
}

void csv_scan(csv_scanner *scanner, const csv_file *file, csv_place from, error_state *error, scratch *memory)
{
    scanner->file = file;
    scanner->error = error;
    scanner->memory = memory;
    scanner->place = from;
    scanner->end = file->text.size;
    scanner->buffer_offset = 0;
    scanner->buffered = 0;
}

bool csv_scan_copy(csv_scanner *scanner, const char *bytes, size_t size)
{
    if (size > sizeof scanner->buffer)
        return false;
    memcpy(scanner->buffer, bytes, size);
    scanner->place = (csv_place){0};
    scanner->end = scanner->buffered = size;
    return true;
}

static bool refill(csv_scanner *self)
{
    size_t left = self->end - self->place.offset;
    if (!left)
        return false;
    self->buffer_offset = self->place.offset;
    if (!text_file_read(self->error, &self->file->text, self->place.offset, self->buffer,
                        left < sizeof self->buffer ? left : sizeof self->buffer, &self->buffered))
        self->buffered = 0;
    return self->buffered > 0;
}

/* The next byte, which stays unread. */
static inline int peek(csv_scanner *self)
{
    if (self->place.offset - self->buffer_offset >= self->buffered && !refill(self))
        return END;
    return self->buffer[self->place.offset - self->buffer_offset];
}

/* Reads a byte. Any kind of line end comes as one '\n'. */
static inline int take(csv_scanner *self)
{
    int byte = peek(self);
    if (byte == END)
        return END;
    self->place.offset++;
    if (byte == '\r' && peek(self) == '\n')
        self->place.offset++;
    byte = byte == '\r' ? '\n' : byte;
    self->place.line += byte == '\n';
    return byte;
}

/* Files that were joined keep their marks, so any row may start with one. */
static void skip_byte_order_mark(csv_scanner *self)
{
    csv_place start = self->place;
    const char *rest = "\xef\xbb\xbf";
    while (*rest && take(self) == (uint8_t)*rest)
        rest++;
    if (*rest)
        self->place = start;
}

static bool is_space(const csv_scanner *self, int byte)
{
    return byte == ' ' || (byte == '\t' && self->file->separator != '\t');
}

static void skip_spaces(csv_scanner *self)
{
    while (is_space(self, peek(self)))
        self->place.offset++;
}

static bool ends_field(const csv_scanner *self, int byte)
{
    char separator = self->file->separator;
    return byte == separator || byte == '\n' || byte == '\r' || byte == END ||
           (byte == '\t' && separator == ' ');
}

/* Moves past what ends a field. Returns whether another follows in its row. */
static bool take_separator(csv_scanner *self)
{
    if (self->file->separator != ' ')
        return take(self) == self->file->separator;
    skip_spaces(self);
    if (!ends_field(self, peek(self)))
        return true;
    take(self);
    return false;
}

static bool refuse_row(csv_scanner *self, int64_t line)
{
    return FAIL(self->error, MR_UNSUPPORTED,
                "%s line %" PRId64
                ": the row is over the limit of 64 MiB or 2^20 fields; save such data as HDF5",
                self->file->text.path, line);
}

/* A field as it is being read. */
typedef struct field {
    char *bytes;
    size_t length, capacity;
} field;

static bool grow(csv_scanner *self, field *out, size_t more)
{
    if (out->length > CSV_LONGEST_ROW)
        return refuse_row(self, self->place.line);
    out->capacity = 2 * out->capacity + more + 256;
    char *bytes = scratch_take(self->error, self->memory, out->capacity, 1);
    out->bytes = bytes && out->length ? memcpy(bytes, out->bytes, out->length) : bytes;
    return bytes != NULL;
}

static inline bool put(csv_scanner *self, field *out, int byte)
{
    if (out->length == out->capacity && !grow(self, out, 1))
        return false;
    out->bytes[out->length++] = (char)byte;
    return true;
}

static char *finish(csv_scanner *self, field *out)
{
    return put(self, out, '\0') ? scratch_copy(self->error, self->memory, out->bytes, out->length) : NULL;
}

/* Moves from an opening quote past the closing one, if there is any. `out`, if given, gets what lies between.
 */
static bool pass_quoted(csv_scanner *self, reach most, field *out)
{
    size_t start = self->place.offset++;
    for (int byte; (byte = take(self)) != END && self->place.offset - start < CSV_LONGEST_ROW;) {
        if (byte == '"' && peek(self) != '"')
            return true;
        self->place.offset += byte == '"';
        if ((byte == '\n' && most != REACH_FILE) || (out && !put(self, out, byte)))
            return false;
    }
    return false;
}

/* A field as it is written. No separator ends it before the offset `least`. */
static char *read_plain(csv_scanner *self, field *out, size_t least)
{
    for (int byte; (byte = peek(self)) != END && (!ends_field(self, byte) || self->place.offset < least);) {
        const uint8_t *run = self->buffer + (self->place.offset - self->buffer_offset);
        size_t length = 1;
        while (run + length < self->buffer + self->buffered && !ends_field(self, run[length]))
            length++;
        if (out->length + length > out->capacity && !grow(self, out, length))
            return NULL;
        memcpy(out->bytes + out->length, run, length);
        out->length += length;
        self->place.offset += length;
    }
    while (out->length && is_space(self, out->bytes[out->length - 1]))
        out->length--;
    size_t length = out->length;
    char *text = finish(self, out);
    return text ? csv_trim(text, length) : NULL;
}

/* Whether the quote here encloses a field. If so, moves to the field's end. */
static bool pass_quoted_field(csv_scanner *self, reach most, field *out)
{
    if (!pass_quoted(self, most, out))
        return false;
    if (self->file->separator != ' ')
        skip_spaces(self);
    return ends_field(self, peek(self));
}

/* A field whose first quote is part of its text. Commas before a second quote on the line are too. */
static char *read_bare(csv_scanner *self, field *out, csv_row *row)
{
    csv_place start = self->place;
    bool is_closed = pass_quoted(self, REACH_LINE, NULL);
    size_t least = is_closed && self->file->separator != '\t' ? self->place.offset : 0;
    row->open_quote = !is_closed && row->open_quote < 0 ? row->count : row->open_quote;
    self->place = start;
    return read_plain(self, out, least);
}

/* Stops at the separator or the line end. NULL on failure. */
static char *read_field(csv_scanner *self, reach most, field *out, csv_row *row)
{
    out->length = 0;
    skip_spaces(self);
    if (peek(self) != '"' || most == REACH_NOTHING)
        return read_plain(self, out, 0);
    csv_place start = self->place;
    if (pass_quoted_field(self, REACH_LINE, out))
        return finish(self, out);
    self->place = start;
    out->length = 0;
    /* Nothing is kept until the end is found, since that may be far or nowhere. */
    bool spans_lines = most == REACH_FILE && pass_quoted_field(self, REACH_FILE, NULL);
    self->place = start;
    if (!spans_lines)
        return read_bare(self, out, row);
    row->spans_lines = true;
    return pass_quoted_field(self, REACH_FILE, out) ? finish(self, out) : NULL;
}

static bool read_fields(csv_scanner *self, reach most, csv_row *row)
{
    field buffer = {0};
    size_t start = self->place.offset;
    *row = (csv_row){.line = self->place.line, .open_quote = -1};
    int capacity = 0;
    do {
        if (row->count == capacity) {
            capacity = 4 * capacity + 16;
            char **fields = scratch_take(self->error, self->memory, (size_t)capacity, sizeof *fields);
            if (!fields)
                return false;
            row->fields =
                row->count ? memcpy(fields, row->fields, (size_t)row->count * sizeof *fields) : fields;
        }
        most = most == REACH_FILE && row->count && row->count == self->file->width ? REACH_LINE : most;
        char *text = read_field(self, most, &buffer, row);
        if (!text || self->error->code)
            return false;
        if (self->place.offset - start > CSV_LONGEST_ROW || row->count == MOST_FIELDS)
            return refuse_row(self, row->line);
        row->fields[row->count++] = text;
    } while (take_separator(self));
    return !self->error->code;
}

/* The rest of the line, if that is in the buffer or can be brought there, with the length of its line end. */
static const char *find_line(csv_scanner *self, size_t *length, size_t *ending)
{
    size_t left = self->buffer_offset + self->buffered - self->place.offset;
    const char *line = (const char *)self->buffer + self->buffered - left;
    const char *end = memchr(line, '\n', left);
    if (!end)
        return self->buffer_offset < self->place.offset && self->buffer_offset + self->buffered < self->end &&
                       refill(self)
                   ? find_line(self, length, ending)
                   : NULL;
    *ending = end > line && end[-1] == '\r' ? 2 : 1;
    *length = (size_t)(end - line) + 1 - *ending;
    return memchr(line, '\r', *length) ? NULL : line;
}

static bool may_need_trimming(char edge)
{
    return edge == ' ' || edge == '\t' || edge == '\xc2' || edge == '\xa0';
}

/* Where the field that starts at `next` ends, past any quote; or NULL, if it needs care. */
static const char *end_of_field(const char *next, const char *end, char separator)
{
    if (*next == '"') {
        const char *quote = memchr(next + 1, '"', (size_t)(end - next) - 1);
        return quote && (quote + 1 == end || quote[1] == separator) ? quote + 1 : NULL;
    }
    const char *found = memchr(next, separator, (size_t)(end - next));
    found = found ? found : end;
    return found > next && (may_need_trimming(*next) || may_need_trimming(found[-1])) ? NULL : found;
}

/* It searches the line and not the copy, since reading what was just written would stall. */
static bool cut_fields(const char *line, size_t length, const csv_file *file, char *copy, csv_row *row)
{
    for (const char *next = line, *end; next <= line + length; next = end + 1) {
        end = row->count < file->width ? end_of_field(next, line + length, file->separator) : NULL;
        if (!end)
            return false;
        bool is_quoted = *next == '"';
        row->fields[row->count++] = copy + (next - line) + is_quoted;
        copy[end - line - is_quoted] = '\0';
    }
    return row->count == file->width;
}

/* Most rows are one line with the header's fields and nothing to undo, and are cut up in one copy. */
static bool read_simple_row(csv_scanner *self, csv_row *row)
{
    const csv_file *file = self->file;
    size_t length, ending;
    const char *line = file->separator != ' ' && peek(self) != END ? find_line(self, &length, &ending) : NULL;
    size_t pointer_bytes = (size_t)file->width * sizeof *row->fields;
    if (!line || !file->width || length + 1 < (size_t)file->width)
        return false;
    *row = (csv_row){scratch_take(self->error, self->memory, 1, pointer_bytes + length + 1),
                     .line = self->place.line, .open_quote = -1};
    if (!row->fields)
        return false;
    char *copy = memcpy((char *)row->fields + pointer_bytes, line, length);
    if (!cut_fields(line, length, file, copy, row))
        return false;
    self->place = (csv_place){self->place.offset + length + ending, self->place.line + 1};
    return true;
}

const char *csv_next_line(csv_scanner *scanner, int64_t *line)
{
    for (skip_byte_order_mark(scanner); peek(scanner) != END && peek(scanner) <= ' ';)
        take(scanner);
    *line = scanner->place.line;
    field out = {0};
    for (int byte; (byte = take(scanner)) != END && byte != '\n';)
        if (!put(scanner, &out, byte))
            return NULL;
    return out.length && put(scanner, &out, '\0') ? out.bytes : NULL;
}

static bool read_json_row(csv_scanner *self, csv_row *row)
{
    *row = (csv_row){.open_quote = -1};
    const char *line = csv_next_line(self, &row->line);
    if (!line || json_row_read(self->error, self->memory, &self->file->keys, line, row))
        return line != NULL;
    error_prefix(self->error, "%s line %" PRId64, self->file->text.path, row->line);
    return false;
}

static bool read_row(csv_scanner *self, csv_row *row)
{
    const csv_file *file = self->file;
    if (peek(self) == 0xef)
        skip_byte_order_mark(self);
    if (read_simple_row(self, row))
        return true;
    csv_place start = self->place;
    if (!read_fields(self, REACH_FILE, row))
        return false;
    if (file->width > 1 && row->spans_lines && csv_swallows_rows(file, row)) {
        self->place = start;
        if (!read_fields(self, REACH_LINE, row))
            return false;
    }
    if (file->separator != '\t' || row->count >= file->width)
        return true;
    csv_place end = self->place; /* quotes in two of its sentences may have made them one */
    csv_row literal;
    self->place = start;
    if (read_fields(self, REACH_NOTHING, &literal) && literal.count == file->width)
        *row = literal;
    else
        self->place = end;
    return !self->error->code;
}

bool csv_next(csv_scanner *scanner, csv_row *row)
{
    if (scanner->file->separator == CSV_JSON)
        return read_json_row(scanner, row);
    while (peek(scanner) != END) {
        scratch before = *scanner->memory;
        if (!read_row(scanner, row))
            return false;
        if ((uint8_t)row->fields[0][0] > ' ' || csv_count_filled(row))
            return true;
        scratch_rewind(scanner->memory, before); /* spreadsheets can leave a million blank rows */
    }
    return false;
}

bool csv_check_quotes(error_state *error, const csv_file *file, const csv_row *row, int label_column)
{
    if (row->open_quote < 0)
        return true;
    int rating = file->separator == '\t' || row->open_quote == row->count - 1;
    for (int i = row->open_quote + 1; !rating && i < row->count; i++)
        rating = sample_rate_field(file->sample, i, row->fields[i], row);
    return (rating > 0 && row->count == file->width && row->open_quote != label_column) ||
           FAIL(error, MR_BAD_DATA,
                "a quote opens here and is never closed; close it, or put the value in quotes and write its "
                "own quotes twice");
}
