/* The class names that a list or a table has gathered. */
#include "data/tables/labels.h"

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

/* One "N/A" among whole numbers would otherwise turn a measurement into classes unnoticed. */
static void warn_of_word_among_numbers(mr_dataset *source, const name_list *names)
{
    size_t numbers = 0;
    const char *word = NULL;
    for (size_t i = 0; i < names->count; i++) {
        bool is_number = strspn(names->items[i], "+-0123456789") == strlen(names->items[i]);
        numbers += is_number;
        word = is_number ? word : names->items[i];
    }
    if (word && 2 * numbers > names->count)
        mr_log(source->base.context, MR_LOG_WARNING,
               "%s: the label \"%s\" is not a number, so all the labels are names of classes; "
               "remove its rows if they are measurements",
               source->name, word);
}

void labels_become_classes(mr_dataset *source, name_index *names)
{
    name_index_sort(names);
    warn_of_lookalikes(source, &names->names);
    warn_of_word_among_numbers(source, &names->names);
    dataset_set_classes(source, names->names.items, (int64_t)names->names.count);
}
