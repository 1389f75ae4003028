/* Asking for the columns that a model remembers. */
#include "data/tables/request.h"

#include "core/base/text/json.h"
#include "data/preprocessing/remember.h"

static void supply(const char **name, const json_t *entry, const char *key)
{
    *name = *name ? *name : json_string_at(entry, key);
}

/* In JSON Lines a language model only prefers its own key, since one that has read texts may go on to chats.
 */
void table_request_recall(arena *memory, table_request *self, const json_t *entry)
{
    mr_dataset_table_options *wanted = &self->columns;
    if (self->is_json && self->use == TABLE_FOR_LANGUAGE_MODEL) {
        self->preferred_text = json_string_at(entry, "text");
    } else if (entry && !wanted->features && !wanted->text) {
        wanted->features = remembered_strings(memory, entry, "features");
        supply(&wanted->text, entry, "text");
        supply(&wanted->text_pair, entry, "text_pair");
    }
    supply(&wanted->label, entry, "label");
    supply(&wanted->series, entry, "series");
    self->is_remembered = entry != NULL;
    self->preferred_id = json_string_at(entry, "id");
    self->trained_label = json_string_at(entry, "label");
    self->trained_time = json_string_at(entry, "time");
    self->types = json_object_get(entry, "types");
    self->width = remembered_integer(entry, "width");
    wanted->columns |= self->types != NULL;
    wanted->no_header |= self->width != 0;
    wanted->is_series |= json_is_true(json_object_get(entry, "is_series"));
}
