/* Delimited text, as spreadsheets and scripts write it. */
#include "data/tables/csv.h"

#include <inttypes.h>
#include <string.h>

enum {
    END = -1,
    LONGEST_ROW = 64 << 20, /* in bytes */
    MOST_FIELDS = 1 << 20,
    SAMPLED_ROWS = 200,
};

bool csv_open(error_state *error, const char *path, csv_file *file)
{
    uint8_t head[4];
    size_t got;
    *file = (csv_file){.bytes = byte_file_open(error, path, false), .start.line = 1};
    if (!file->bytes || !byte_file_read_some(error, file->bytes, 0, head, sizeof head, &got))
        return false;
    file->encoding = encoding_detect(head, got, &file->start.offset);
    return got || FAIL(error, MR_BAD_DATA, "%s: the file is empty; fetch it again", path);
}

void csv_scan(csv_scanner *scanner, const csv_file *file, csv_place from, error_state *error, scratch *memory)
{
    scanner->file = file;
    scanner->error = error;
    scanner->memory = memory;
    scanner->place = from;
    scanner->end = file->bytes->size;
    scanner->buffer_offset = 0;
    scanner->buffered = 0;
}

static size_t unit_bytes(const csv_scanner *self)
{
    return self->file->encoding == ENCODING_BYTES ? 1 : 2;
}

static bool refill(csv_scanner *self)
{
    size_t left = self->end - self->place.offset;
    self->buffer_offset = self->place.offset;
    if (!byte_file_read_some(self->error, self->file->bytes, self->place.offset, self->buffer,
                             left < sizeof self->buffer ? left : sizeof self->buffer, &self->buffered))
        self->buffered = 0;
    return self->buffered >= unit_bytes(self);
}

/* The next byte or UTF-16 unit, which stays unread. */
static inline int peek(csv_scanner *self)
{
    size_t used = self->place.offset - self->buffer_offset;
    if ((used >= self->buffered || self->buffered - used < unit_bytes(self)) && !refill(self))
        return END;
    const uint8_t *unit = self->buffer + (self->place.offset - self->buffer_offset);
    if (self->file->encoding == ENCODING_BYTES)
        return *unit;
    return self->file->encoding == ENCODING_UTF16_BIG ? unit[0] << 8 | unit[1] : unit[1] << 8 | unit[0];
}

/* Reads a unit. Any kind of line end comes as one '\n'. */
static inline int take(csv_scanner *self)
{
    int unit = peek(self);
    if (unit == END)
        return END;
    self->place.offset += unit_bytes(self);
    if (unit == '\r' && peek(self) == '\n')
        self->place.offset += unit_bytes(self);
    unit = unit == '\r' ? '\n' : unit;
    self->place.line += unit == '\n';
    return unit;
}

/* A field as it is being read: bytes, or little-endian UTF-16. */
typedef struct field {
    uint8_t *bytes;
    size_t length, capacity;
} field;

static inline bool put(csv_scanner *self, field *out, int unit)
{
    if (!unit)
        return FAIL(self->error, MR_BAD_DATA,
                    "%s line %" PRId64 ": this is not text; save it as CSV in UTF-8", self->file->bytes->path,
                    self->place.line);
    if (out->length + 2 > out->capacity) {
        out->capacity = 2 * out->capacity + 256;
        uint8_t *bytes = scratch_take(self->error, self->memory, out->capacity, 1);
        if (!bytes)
            return false;
        out->bytes = out->length ? memcpy(bytes, out->bytes, out->length) : bytes;
    }
    out->bytes[out->length] = (uint8_t)unit;
    out->bytes[out->length + 1] = (uint8_t)(unit >> 8);
    out->length += unit_bytes(self);
    return true;
}

static bool is_space(const csv_scanner *self, int unit)
{
    return unit == ' ' || (unit == '\t' && self->file->separator != '\t');
}

static bool read_quoted(csv_scanner *self, field *out)
{
    csv_place start = self->place;
    for (int unit; (unit = take(self)) != END && self->place.offset - start.offset < LONGEST_ROW;) {
        if (unit == '"' && peek(self) != '"')
            return true;
        if (!put(self, out, unit == '"' ? take(self) : unit))
            return false;
    }
    return FAIL(self->error, MR_BAD_DATA,
                "%s line %" PRId64 ": a quote opens here and is never closed; close it",
                self->file->bytes->path, start.line);
}

/* Spreadsheets leave no-break spaces around values too. */
static char *trim(char *text, size_t length)
{
    for (size_t space; (space = strncmp(text, "\xc2\xa0", 2) == 0 ? 2 : *text == ' '); length -= space)
        text += space;
    while (length &&
           (text[length - 1] == ' ' || (length > 1 && strcmp(text + length - 2, "\xc2\xa0") == 0))) {
        length -= text[length - 1] == ' ' ? 1 : 2;
        text[length] = '\0';
    }
    return text;
}

static bool refuse_row(csv_scanner *self, int64_t line)
{
    return FAIL(self->error, MR_UNSUPPORTED,
                "%s line %" PRId64
                ": the row is over the limit of 64 MiB or 2^20 fields; save such data as HDF5",
                self->file->bytes->path, line);
}

/* `last` is the separator or line end that followed it. NULL on failure. */
static char *read_field(csv_scanner *self, field *out, int *last)
{
    out->length = 0;
    int unit = take(self);
    while (is_space(self, unit))
        unit = take(self);
    bool is_quoted = unit == '"';
    int64_t line = self->place.line;
    if (is_quoted && !read_quoted(self, out))
        return NULL;
    size_t length = out->length;
    bool spans_lines = self->place.line > line;
    for (unit = is_quoted ? take(self) : unit; unit != self->file->separator && unit != '\n' && unit != END;
         unit = take(self)) {
        if (spans_lines && !is_space(self, unit))
            error_set(self->error, MR_BAD_DATA,
                      "%s line %" PRId64
                      ": a quote opens here and swallows the next line; close it, or write it twice",
                      self->file->bytes->path, line);
        if (out->length > LONGEST_ROW)
            refuse_row(self, line);
        if (self->error->code || !put(self, out, unit))
            return NULL;
        length = is_space(self, unit) ? length : out->length;
    }
    *last = unit;
    encoding from = self->file->encoding == ENCODING_BYTES ? ENCODING_BYTES : ENCODING_UTF16_LITTLE;
    char *text = encoding_to_utf8(self->error, self->memory, from, out->bytes, &length);
    return text && !is_quoted ? trim(text, length) : text;
}

static bool read_row(csv_scanner *self, csv_row *row)
{
    field buffer = {0};
    size_t start = self->place.offset;
    *row = (csv_row){.line = self->place.line};
    for (int capacity = 0, last = 0; last != '\n' && last != END;) {
        if (self->place.offset - start > LONGEST_ROW || row->count == MOST_FIELDS)
            return refuse_row(self, row->line);
        if (row->count == capacity) {
            capacity = 4 * capacity + 16;
            char **fields = scratch_take(self->error, self->memory, (size_t)capacity, sizeof *fields);
            if (!fields)
                return false;
            row->fields =
                row->count ? memcpy(fields, row->fields, (size_t)row->count * sizeof *fields) : fields;
        }
        if (!(row->fields[row->count++] = read_field(self, &buffer, &last)))
            return false;
    }
    return !self->error->code;
}

static int count_filled(const csv_row *row)
{
    int filled = 0;
    for (int i = 0; i < row->count; i++)
        filled += row->fields[i][0] && row->fields[i][strspn(row->fields[i], " \t\x1a")];
    return filled;
}

bool csv_next(csv_scanner *scanner, csv_row *row)
{
    while (peek(scanner) != END) {
        scratch before = *scanner->memory;
        if (!read_row(scanner, row))
            return false;
        if (count_filled(row))
            return true;
        scratch_rewind(scanner->memory, before); /* spreadsheets can leave a million blank rows */
    }
    return false;
}

const char *csv_field(const csv_row *row, int column)
{
    return column >= 0 && column < row->count ? row->fields[column] : "";
}

/* Besides ASCII, the letters of Latin-1, Greek and Cyrillic. Returns the character, and moves past it. */
static int next_folded(const char **text)
{
    int character = (uint8_t) * (*text)++;
    if (character >> 5 == 6 && **text)
        character = 0x100 + ((character & 31) << 6 | (*(*text)++ & 63));
    int code = character - 0x100;
    bool is_capital = (character >= 'A' && character <= 'Z') || (code >= 0xc0 && code <= 0xde) ||
                      (code >= 0x391 && code <= 0x3a9) || (code >= 0x410 && code <= 0x42f);
    return is_capital ? character + 32 : character;
}

static bool names_match(const char *a, const char *b)
{
    a += strspn(a, " ");
    b += strspn(b, " ");
    while (*a && *b) {
        bool both_gaps = strchr(" _-", *a) && strchr(" _-", *b);
        if (next_folded(&a) != next_folded(&b) && !both_gaps)
            return false;
    }
    return !a[strspn(a, " ")] && !b[strspn(b, " ")];
}

int csv_find(const csv_row *header, const char *name)
{
    int found = -1;
    for (int i = header->count - 1; i >= 0; i--)
        if (names_match(header->fields[i], name) && (found < 0 || strcmp(header->fields[found], name) != 0))
            found = i;
    return found;
}

int csv_find_any(const csv_row *header, const char *const *names)
{
    int found = -1;
    for (; *names && found < 0; names++)
        found = csv_find(header, *names);
    return found;
}

typedef struct sample {
    csv_row rows[SAMPLED_ROWS];
    csv_place places[SAMPLED_ROWS];
    int count;
} sample;

static int count_as_wide(const sample *first, int from, int width)
{
    int count = 0;
    for (int i = from; i < first->count; i++)
        count += first->rows[i].count == width;
    return count;
}

/* How well a separator fits: a header counts most, then rows of one width, then having several columns. */
static int rate_layout(const sample *first, csv_file *file, csv_header_fn *is_header, const void *wanted)
{
    int width = 1;
    int alike = 0;
    int filled = 0;
    for (int i = 0; i < first->count; i++) {
        int count = count_as_wide(first, 0, first->rows[i].count);
        if (first->rows[i].count > 1 && count >= alike) {
            filled = first->rows[i].count == width && filled > count_filled(&first->rows[i])
                         ? filled
                         : count_filled(&first->rows[i]);
            width = first->rows[i].count;
            alike = count;
        }
    }
    for (int i = 0; i < first->count; i++) {
        const csv_row *row = &first->rows[i];
        bool is_full = count_filled(row) >= (filled > 2 ? filled - 1 : filled);
        if (is_header(row, is_full, wanted)) {
            file->start = first->places[i];
            file->has_header = true;
            return 4 * SAMPLED_ROWS * (1 + (row->count > 1)) + count_as_wide(first, i, row->count);
        }
    }
    return 2 * alike > first->count / 2 ? alike : 0;
}

bool csv_find_layout(error_state *error, csv_file *file, csv_header_fn *is_header, const void *wanted)
{
    sample *first = memory_allocate(error, 1, sizeof *first);
    scratch memory = {0};
    csv_file best = *file;
    int best_rating = -1;
    for (const char *separator = CSV_SEPARATORS; first && *separator && !error->code; separator++) {
        csv_file tried = *file;
        tried.separator = *separator;
        error_state fault = {0}; /* reading for good meets it again, if this is the separator */
        csv_scanner scanner;
        scratch_reset(&memory);
        csv_scan(&scanner, &tried, tried.start, &fault, &memory);
        for (first->count = 0; first->count < SAMPLED_ROWS && memory.taken < LONGEST_ROW; first->count++) {
            first->places[first->count] = scanner.place;
            if (!csv_next(&scanner, &first->rows[first->count]))
                break;
        }
        if (fault.code == MR_OUT_OF_MEMORY || fault.code == MR_UNSUPPORTED)
            error_adopt(error, &fault);
        int rating = rate_layout(first, &tried, is_header, wanted);
        best = rating > best_rating ? tried : best;
        best_rating = rating > best_rating ? rating : best_rating;
    }
    *file = best;
    scratch_free(&memory);
    memory_free(first);
    return !error->code;
}
