/* A text file with an index of its lines, or of passages of several. */
#include "data/sources/lines.h"

#include "data/engine/plan.h"
#include "data/sources/encoding.h"

#include <millrace/sequences.h>

#include <stdio.h>
#include <string.h>

enum {
    PIECE_BYTES = 32 << 10,
    LONGEST_SPAN = 64 << 20,
    PASSAGE_BYTES = 2 << 10,
    LONG_PASSAGE_BYTES = 16 << 10,
};

typedef struct indexer {
    mr_dataset *source;
    line_cutting cutting;
    line_span span; /* the one that is growing */
    int64_t line;
    bool is_filled, follows_return;
} indexer;

static void end_span(indexer *self)
{
    line_file *file = self->source->settings;
    if (self->span.size && (self->is_filled || !self->cutting.drops_blank))
        (void)LIST_PUSH(&self->source->base.memory, &file->spans, self->span);
    self->span = (line_span){self->span.offset + self->span.size, 0, self->line};
    self->is_filled = false;
}

static void index_piece(indexer *self, const char *bytes, size_t size)
{
    for (const char *next = bytes; next < bytes + size; next++) {
        if (self->follows_return && *next != '\n') {
            self->line++;
            end_span(self);
        }
        self->follows_return = self->cutting.ends_at_return && *next == '\r';
        self->span.size++;
        self->line += *next == '\n';
        self->is_filled |= (uint8_t)*next > ' ';
        if (*next == '\n' ? self->span.size >= self->cutting.least_bytes
                          : *next == ' ' && self->span.size >= self->cutting.ample_bytes)
            end_span(self);
    }
}

static bool index_text(mr_dataset *source, line_cutting cutting)
{
    line_file *file = source->settings;
    text_file *text = &file->text;
    error_state *error = dataset_error(source);
    char piece[PIECE_BYTES];
    size_t got;
    if (!text_file_check(error, text) || !text_file_read(error, text, 0, piece, sizeof(uint32_t), &got))
        return false;
    indexer self = {source, cutting, {encoding_of(piece, got, NULL).mark_bytes, .line = 1}, .line = 1};
    for (size_t offset = self.span.offset;
         text_file_read(error, text, offset, piece, sizeof piece, &got) && got; offset += got) {
        dataset_note_bytes(source, piece, got);
        index_piece(&self, piece, got);
    }
    end_span(&self);
    source->is.size = (int64_t)file->spans.count;
    source->is.content = CONTENT_TEXT;
    if (!source->is.size)
        error_set(error, MR_BAD_DATA, "%s: the file is blank; fetch it again", source->name);
    return object_ready(source);
}

bool line_file_open(mr_dataset *source, const char *encoding, line_cutting cutting)
{
    line_file *file = source->settings;
    dataset_add_file(source, source->name);
    return text_file_open(dataset_error(source), source->name, encoding, &file->text) &&
           index_text(source, cutting);
}

static bool open_standard_input(mr_dataset *source, const char *encoding, line_cutting cutting)
{
    line_file *file = source->settings;
    dataset_add_file(source, "/dev/stdin"); /* it may be a file, which no output may replace */
    return text_file_open_input(dataset_error(source), encoding, &file->text) && index_text(source, cutting);
}

const char *line_file_read(error_state *error, scratch *memory, const line_file *self, int64_t index)
{
    const line_span *span = &self->spans.items[index];
    if (span->size > LONGEST_SPAN)
        error_set(error, MR_UNSUPPORTED, "the line is over the limit of 64 MiB; divide it");
    char *bytes = error->code ? NULL : scratch_take(error, memory, span->size + 1, 1);
    size_t got;
    if (!bytes || !text_file_read(error, &self->text, span->offset, bytes, span->size, &got))
        return NULL;
    if (got != span->size)
        error_set(error, MR_BAD_DATA, "%s: it has changed while being read", self->text.path);
    bytes[got] = '\0';
    return error->code ? NULL : bytes;
}

void line_file_describe(const mr_dataset *source, int64_t index, origin_string *out)
{
    const line_file *self = source->settings;
    snprintf(out->text, sizeof out->text, "%s line %" PRId64, source->name, self->spans.items[index].line);
}

uint64_t line_file_identify(const mr_dataset *source, int64_t index)
{
    scratch memory = {0};
    const char *bytes = line_file_read(&(error_state){0}, &memory, source->settings, index);
    uint64_t hash = hash_string(0, bytes ? bytes : "");
    scratch_free(&memory);
    return hash;
}

void line_file_close(void *settings)
{
    text_file_close(&((line_file *)settings)->text);
}

static bool load_passage(const invocation *from, mr_element *element)
{
    const line_file *self = from->settings;
    const char *bytes = line_file_read(element->error, &element->memory, self, from->index);
    int64_t size = (int64_t)self->spans.items[from->index].size;
    return bytes && element_append(element, &(mr_array){"x", MR_BYTES, MR_SHAPE(size), bytes});
}

static const dataset_kind passages_kind = {
    .name = "read",
    .apply = load_passage,
    .describe = line_file_describe,
    .identify = line_file_identify,
    .destroy = line_file_close,
};

mr_dataset *passages_source(mr_context *mr, const char *path, const char *encoding)
{
    mr_dataset *self = source_new(mr, &passages_kind, path, NULL, sizeof(line_file));
    if (!self ||
        !line_file_open(self, encoding, (line_cutting){PASSAGE_BYTES, .ample_bytes = LONG_PASSAGE_BYTES}))
        return NULL;
    self->is.text_form = TEXT_PASSAGES;
    return self;
}

static bool load_line(const invocation *from, mr_element *element)
{
    const char *line = line_file_read(element->error, &element->memory, from->settings, from->index);
    return line && element_append(element,
                                  &(mr_array){"x", MR_BYTES, MR_SHAPE((int64_t)strcspn(line, "\r\n")), line});
}

static const dataset_kind lines_kind = {
    .name = "read",
    .apply = load_line,
    .describe = line_file_describe,
    .identify = line_file_identify,
    .destroy = line_file_close,
};

mr_dataset *mr_dataset_text_lines_ex(const mr_dataset_text_lines_options *options)
{
    mr_dataset_text_lines_options given;
    if (!OPTIONS_READ(&given, options))
        return NULL;
    bool is_input = given.path && strcmp(given.path, "-") == 0;
    mr_dataset *self = source_new(given.context, &lines_kind, is_input ? STANDARD_INPUT_NAME : given.path,
                                  NULL, sizeof(line_file));
    line_cutting whole_lines = {.ample_bytes = SIZE_MAX, .ends_at_return = true};
    if (!self || !encoding_check_name(dataset_error(self), self->name, given.encoding))
        return NULL;
    return (is_input ? open_standard_input : line_file_open)(self, given.encoding, whole_lines) ? self : NULL;
}
