/* Texts in the command: those that come without a table, and their batching by length. */
#include "sentences.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <jansson.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

enum {
    HEAD_BYTES = 512
};

/* What a model's preprocessing says of its input. */
typedef struct text_needs {
    bool has_tokenizer, has_other_inputs, predicts_next;
    const char *column; /* of the texts that it was trained on, or NULL */
} text_needs;

static const char *string_at(const json_t *object, const char *key)
{
    const char *string = json_string_value(json_object_get(object, key));
    return string ? string : "";
}

static text_needs needs_of(const json_t *preprocessing)
{
    text_needs needs = {0};
    const json_t *steps = json_object_get(preprocessing, "steps");
    for (size_t i = 0; i < json_array_size(steps); i++) {
        const json_t *step = json_array_get(steps, i);
        const char *stage = string_at(step, "stage");
        needs.has_tokenizer |= strcmp(stage, "tokenize") == 0 || strcmp(stage, "subwords") == 0;
        needs.predicts_next |= json_is_true(json_object_get(step, "predicts_next"));
        /* A text that is the only input is "x", which an entry does not name. */
        needs.has_other_inputs |= (strcmp(stage, "tokenize") == 0 && json_object_get(step, "name")) ||
                                  *string_at(step, "text_pair");
        needs.column = *string_at(step, "text") ? string_at(step, "text") : needs.column;
    }
    return needs;
}

/* Each binary format has a NUL near its start, and so has text only in UTF-16 and UTF-32. */
static bool is_plain_text(const flags *given, const char *path)
{
    struct stat status;
    if (fnmatch("*.@(csv|tsv|json|jsonl|ndjson)", path, FNM_EXTMATCH | FNM_CASEFOLD) == 0 ||
        stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    char head[HEAD_BYTES] = "";
    FILE *file = fopen(path, "rb");
    if (!file)
        return false;
    size_t size = fread(head, 1, sizeof head, file);
    fclose(file);
    bool has_mark = memcmp(head, "\xff\xfe", 2) == 0 || memcmp(head, "\xfe\xff", 2) == 0 ||
                    memcmp(head, "\0\0\xfe\xff", 4) == 0;
    return has_mark || given->encoding || !memchr(head, 0, size);
}

static bool names_texts(const char *field, size_t length, const char *column)
{
    bool is_quoted = length > 1 && field[0] == '"' && field[length - 1] == '"';
    if (is_quoted)
        return names_texts(field + 1, length - 2, column);
    const char *const names[] = {"text",    "sentence", "review", "sentence1",
                                 "premise", "question", column,   NULL};
    for (const char *const *name = names; *name; name++)
        if (strlen(*name) == length && strncasecmp(field, *name, length) == 0)
            return true;
    return false;
}

typedef enum first_line {
    LINE_SENTENCE,
    LINE_LONE_NAME, /* of the texts' column */
    LINE_HEADER,    /* or an object of JSON Lines */
} first_line;

/* Prose has a space after a comma, and a header has none. */
static first_line judge_first_line(mr_dataset *lines, const char *column)
{
    const mr_element *first = mr_dataset_peek(lines);
    const mr_array *bytes = first ? mr_element_find(first, "x") : NULL;
    if (!bytes)
        return LINE_SENTENCE;
    char line[8 * HEAD_BYTES];
    snprintf(line, sizeof line, "%.*s", (int)bytes->shape.dims[0], (const char *)bytes->data);
    if (fnmatch("{*( )\"*\"*( ):*", line, FNM_EXTMATCH) == 0)
        return LINE_HEADER;
    bool has_name = false;
    for (const char *field = line;; field++) {
        size_t length = strcspn(field, ",;|\t");
        if (*field == ' ')
            return LINE_SENTENCE;
        has_name |= names_texts(field, length, column);
        if (!field[length])
            return !has_name ? LINE_SENTENCE : field == line ? LINE_LONE_NAME : LINE_HEADER;
        field += length;
    }
}

static mr_dataset *open_lines(mr_context *mr, const flags *given, const char *path, const char *column)
{
    bool is_input = strcmp(path, "-") == 0;
    mr_dataset *lines = mr_dataset_text_lines(mr, path, given->encoding);
    first_line first = judge_first_line(lines, column);
    if (first == LINE_HEADER && is_input)
        mr_error_raise(mr, "standard input holds a table or JSON Lines, but it is read as a sentence on each "
                           "line; give that as a file");
    if (first == LINE_LONE_NAME)
        mr_log(mr, MR_LOG_WARNING, "%s: the first line is taken for a sentence; a header needs a .csv file",
               is_input ? "standard input" : path);
    return first == LINE_HEADER ? NULL : lines;
}

/* For --sentence and standard input, which can be nothing else. */
static mr_dataset *open_without_file(mr_context *mr, const flags *given, text_needs needs)
{
    const char *flag = given->sentence ? "--sentence" : "--data -";
    if (!needs.has_tokenizer)
        mr_error_raise(mr, "%s gives text, but the model remembers no vocabulary; give it a file", flag);
    else if (needs.has_other_inputs)
        mr_error_raise(mr, "%s gives single texts, but the model reads other columns too; give a table",
                       flag);
    else if (given->text || given->text_pair || given->features)
        mr_error_raise(mr, "%s has no columns; leave out --text, --text-pair and --features", flag);
    if (mr_error_code(mr))
        return NULL;
    return given->sentence ? mr_dataset_strings(mr, &given->sentence, 1)
                           : open_lines(mr, given, "-", needs.column);
}

mr_dataset *sentences_open(mr_context *mr, const flags *given, const char *path, const char *preprocessing)
{
    if (given->command != FOR_PREDICT || mr_error_code(mr))
        return NULL;
    bool has_file = !given->sentence && strcmp(path, "-") != 0;
    if (has_file && (given->text || given->text_pair || given->features || !is_plain_text(given, path)))
        return NULL;
    json_t *remembered = preprocessing ? json_loads(preprocessing, 0, NULL) : NULL;
    if (preprocessing && !remembered)
        mr_error_raise(mr, "the model's preprocessing is damaged, or there is no memory to read it");
    text_needs needs = needs_of(remembered);
    mr_dataset *sentences = NULL;
    if (!has_file)
        sentences = open_without_file(mr, given, needs);
    else if (needs.has_tokenizer && !needs.has_other_inputs && !needs.predicts_next)
        sentences = open_lines(mr, given, path, needs.column);
    json_decref(remembered);
    return sentences;
}

mr_dataset *sentences_bucket(mr_context *mr, mr_dataset *data, source_defaults model, int64_t batch_size,
                             bool drops_remainder)
{
    if (!mr_dataset_vocabulary_size(data) && !model.max_tokens)
        mr_error_raise(mr, "--bucket is for texts and token ids, and this data has none; leave it out");
    else if (model.input_shape.rank && model.input_shape.dims[0] > 0)
        mr_error_raise(mr,
                       "the model takes exactly %" PRId64
                       " tokens, but --bucket varies their number; leave it out, "
                       "or give the model an input of unknown length",
                       model.input_shape.dims[0]);
    return mr_dataset_bucket(data, batch_size, drops_remainder);
}
