/* What the labels of a list or a table are. */
#include "data/tables/labels.h"

#include "data/tables/fields/missing.h"
#include "data/tables/fields/number.h"

#include <string.h>

/* The plain letter that the UTF-8 at `next` looks like, or its first byte, or 0 for an accent alone. */
static int next_letter(const uint8_t **next)
{
    static const char latin[] = "aaaaaa?ceeeeiiii?nooooo?ouuuuy??";
    const uint8_t *bytes = (*next)++;
    bool is_accented = bytes[0] == 0xc3 && bytes[1] && latin[bytes[1] & 31] != '?';
    bool is_accent = bytes[0] == 0xcc && bytes[1];
    bool is_full_width = bytes[0] == 0xef && (bytes[1] == 0xbc || bytes[1] == 0xbd) && bytes[2];
    *next += is_accented + is_accent + 2 * is_full_width;
    if (is_accented || is_accent)
        return is_accented ? latin[bytes[1] & 31] : 0;
    int letter = is_full_width ? ' ' + ((bytes[1] & 1) << 6 | (bytes[2] & 63)) : bytes[0];
    return letter >= 'A' && letter <= 'Z' ? letter + 32 : letter;
}

/* Writes a name without its letter case, accents, spaces and final full stop, and returns the length. */
static size_t outline(const char *name, char *out)
{
    size_t length = 0;
    for (const uint8_t *next = (const uint8_t *)name; *next;) {
        int letter = next_letter(&next);
        if (letter && letter != ' ' && (letter != '.' || *next))
            out[length++] = (char)letter;
    }
    return length;
}

static void warn_of_lookalikes(mr_dataset *source, const name_list *names)
{
    arena memory = {.error = dataset_error(source)};
    name_index outlines = {.memory = &memory};
    for (size_t i = 0; i < names->count; i++) {
        char *plain = arena_string(&memory, names->items[i]);
        int64_t place = plain ? name_index_add(&outlines, plain, outline(names->items[i], plain)) : -1;
        if (place == (int64_t)i)
            continue;
        if (place >= 0)
            mr_log(source->base.context, MR_LOG_WARNING,
                   "%s: \"%s\" and \"%s\" are two classes; spell them alike if they are one", source->name,
                   names->items[place], names->items[i]);
        break;
    }
    arena_free(&memory);
}

static bool is_capital(char character)
{
    return character >= 'A' && character <= 'Z';
}

static bool is_sign(char character)
{
    return strchr("+-!?.,:;*/=", character) != NULL;
}

/* Whether what could say "missing" is one of a set of codes: "-" beside "+", or "NA" beside "EU". */
static bool is_code(const name_list *names, const char *mark)
{
    size_t length = strlen(mark);
    for (size_t i = 0; length <= 2 && i < names->count; i++) {
        const char *other = names->items[i];
        bool is_alike = strlen(other) == length && field_is_word(other);
        for (size_t j = 0; is_alike && j < length; j++)
            is_alike = is_capital(other[j]) == is_capital(mark[j]) && is_sign(other[j]) == is_sign(mark[j]);
        if (is_alike)
            return true;
    }
    return false;
}

/* A few words among many numbers that seldom repeat are mistakes in measurements. */
static bool are_names(mr_dataset *source, const name_list *written, int64_t rows)
{
    int64_t numbers = 0;
    int64_t words = 0;
    const char *word = NULL;
    for (size_t i = 0; i < written->count; i++) {
        bool is_word = field_is_word(written->items[i]);
        numbers += number_parse(written->items[i]).is_number;
        words += is_word;
        word = is_word ? written->items[i] : word;
    }
    if (!words || (numbers >= 10 * words && 2 * numbers > rows))
        return false;
    if (numbers > words)
        mr_log(source->base.context, MR_LOG_WARNING,
               "%s: the label \"%s\" is not a number, so all the labels are names of classes; "
               "empty such cells if they are measurements",
               source->name, word);
    return true;
}

void labels_find_classes(mr_dataset *source, const name_index *written, int64_t rows, name_index *classes)
{
    if (!are_names(source, &written->names, rows))
        return;
    for (size_t i = 0; i < written->names.count; i++) {
        const char *name = written->names.items[i];
        if (name_is_missing(name) && !is_code(&written->names, name))
            continue;
        if (number_is_missing(name))
            mr_log(source->base.context, MR_LOG_WARNING,
                   "%s: \"%s\" is a class; empty its cells if it means that the label is missing",
                   source->name, name);
        if (!name_index_append(classes, name, strlen(name)))
            return;
    }
    name_index_sort(classes);
    warn_of_lookalikes(source, &classes->names);
    dataset_set_classes(source, classes->names.items, (int64_t)classes->names.count);
}

bool label_refuse(error_state *error, const char *label)
{
    static const char remedy[] = "or leave such rows out with --skip-bad (in C, mr_dataset_skip_bad)";
    if (!*label)
        return FAIL(error, MR_BAD_DATA, "it has no label; add one, %s", remedy);
    if (field_is_word(label))
        return FAIL(error, MR_BAD_DATA,
                    "its label \"%.60s\" is not a number, as the others are; correct it, %s", label, remedy);
    return FAIL(error, MR_BAD_DATA,
                "it has no label, only \"%.60s\"; add one, rename it if it is a class, %s", label, remedy);
}
