/* Opening a table of features, text and labels as a source. */
#include "data/tables/table.h"

#include "core/base/text/json.h"
#include "core/base/text/text.h"
#include "core/context/context.h"
#include "data/preprocessing/remember.h"
#include "data/sources/text_arrays.h"
#include "data/tables/pairs.h"
#include "data/tables/survey.h"
#include "data/tables/time_order.h"
#include "data/transforms/labeled.h"

/* A column that is taken unasked may be a row number, or the label under another name. */
static void announce_features(mr_dataset *source, const table_header *header)
{
    enum {
        MOST_SHOWN = 8
    };
    text list = {.memory = &source->base.memory};
    for (size_t i = 0; i < header->features.count && i < MOST_SHOWN; i++)
        text_append(&list, "%s%.40s", i ? ", " : "", header->feature_names.items[i]);
    mr_log(source->base.context, MR_LOG_INFO, "%s: the features are %s%s, and %s%s", source->name,
           text_string(&list), header->features.count > MOST_SHOWN ? ", ..." : "",
           header->label_names ? "the label is " : "there is no label",
           header->label_names ? header->label_names : "");
}

static void announce_text_alone(mr_dataset *source, const table *self)
{
    int others = self->file.width - 1 - (int)self->header.labels.count - (self->header.id >= 0);
    if (others > 0)
        mr_log(source->base.context, MR_LOG_INFO,
               "%s: only the text in \"%s\" is read; to learn from other columns too, give --text and "
               "--features",
               source->name, self->file.header.fields[self->header.text]);
}

static const char *name_at(const table *self, int column)
{
    return column < 0 ? NULL : self->file.header.fields[column];
}

/* An option that is not used leaves no key, so that it changes no fingerprint. */
static json_t *entry_of(const table *self)
{
    const table_header *header = &self->header;
    json_t *entry = json_pack("{ss so ss* ss* ss* ss* ss* ss*}", "stage", "table", "features",
                              json_strings(header->feature_names.items, header->features.count), "text",
                              name_at(self, header->text), "text_pair", name_at(self, header->text_pair),
                              "label", header->label_names, "id", name_at(self, header->id), "series",
                              header->series_names, "time", name_at(self, header->time));
    if (self->is_series)
        entry = json_with(entry, "is_series", json_true());
    return self->file.has_no_header ? json_with(entry, "width", json_integer(self->file.width)) : entry;
}

static bool read_header(mr_dataset *source, const table_request *request)
{
    const mr_dataset_table_options *wanted = &request->columns;
    table *self = source->settings;
    const table_header *header = &self->header;
    if (!table_header_read(source, &self->file, request, &self->header))
        return false;
    if (header->features.count && !(wanted->features && wanted->features[0]))
        announce_features(source, header);
    if (wanted->columns && !header->features.count && !request->is_remembered && !wanted->ignore)
        announce_text_alone(source, self);
    pair_report(source, &self->file.header, (column_pair){header->text, header->text_pair},
                wanted->text_pair != NULL);
    dataset_remember(source, entry_of(self));
    return object_ready(source);
}

/* A model's types hold, whatever a new file's own fields suggest. */
static void settle_type(mr_dataset *source, const table_request *request, const char *name, int place)
{
    const table *self = source->settings;
    table_column *column = &self->columns[place];
    date_order remembered, asked = date_order_named(request->columns.date_order);
    column->type = column_type_named(json_string_at(request->types, name), &remembered);
    column->is_models = column->type != COLUMN_UNTYPED;
    column->order = asked != DATE_ORDERS ? asked : column_infer_order(column, remembered);
    bool is_category = column_is_listed(self->header.categories, place);
    if (column->is_models && is_category && column->type != COLUMN_WORDS)
        dataset_refuse(source, "%s: the model does not take \"%s\" for categories; train another for that",
                       source->name, name);
    if (is_category || (place == self->header.label && self->classes.names.count))
        column->type = COLUMN_WORDS;
    if (column->type != COLUMN_UNTYPED)
        return;
    column->type = column_is_listed(self->header.labels, place) ? COLUMN_NUMBERS : column_infer_type(column);
    if (column->type == COLUMN_WORDS && column_holds_measures(column))
        error_set(dataset_error(source), MR_BAD_DATA,
                  "%s: column \"%s\" holds numbers with units after them; remove the units, or name it in "
                  "--categories or --ignore",
                  source->name, name);
}

static void name_columns(mr_dataset *source, const table_request *request)
{
    table *self = source->settings;
    const table_header *header = &self->header;
    arena *memory = &source->base.memory;
    self->arrays = arena_allocate(memory, header->features.count + 1, sizeof *self->arrays);
    json_t *types = json_object();
    for (size_t i = 0; self->arrays && i < header->features.count; i++) {
        const char *name = header->feature_names.items[i];
        const table_column *column = &self->columns[header->features.items[i]];
        settle_type(source, request, name, header->features.items[i]);
        self->arrays[i] =
            arena_format(memory, "%s%s", column->type == COLUMN_DATES ? DATE_PREFIX : COLUMN_PREFIX, name);
        types = json_with(types, name, json_string(column_type_name(column)));
    }
    if (header->time >= 0)
        types = json_with(types, name_at(self, header->time),
                          json_string(column_type_name(&self->columns[header->time])));
    dataset_remember(source, json_with(entry_of(self), "types", types));
    source->is.leading_labels = self->is_series ? (int)header->labels.count : 0;
    source->is.has_columns = header->features.count > 0;
}

static mr_dataset *leave_out(mr_dataset *source, slot_list unlabeled)
{
    if (!unlabeled.count || !object_ready(source))
        return dataset_finish(source);
    origin_string first = origin_text((origin){source, .index = unlabeled.items[0]});
    mr_log(source->base.context, MR_LOG_WARNING,
           "%s has no label; only predictions have the %zu such example%s of %" PRId64, first.text,
           unlabeled.count, unlabeled.count > 1 ? "s" : "", source->is.size);
    return dataset_without_unlabeled(source, unlabeled);
}

static bool open_file(mr_dataset *source, const table_request *request)
{
    table *self = source->settings;
    error_state *error = dataset_error(source);
    text_file *file = &self->file.text;
    const char *order = request->columns.date_order;
    if (order && date_order_named(order) == DATE_ORDERS)
        return dataset_refuse(source, "the order of dates is dmy, mdy or ymd, not \"%s\"", order);
    dataset_add_file(source, source->name);
    return csv_open(error, source->name, request->columns.encoding, &self->file) &&
           (file->converted || byte_file_keep(error, file->stored)) && text_file_check(error, file);
}

mr_dataset *table_source(const table_request *asked)
{
    table_request request = *asked;
    mr_dataset_table_options *options = &request.columns;
    options->is_series |= options->series != NULL;
    options->columns |= text_count(options->categories) > 0;
    mr_dataset *source = source_new(options->context, &table_kind, options->path, NULL, sizeof(table));
    if (!source)
        return NULL;
    table *self = source->settings;
    self->classes.memory = &source->base.memory;
    self->is_series = source->is.is_series = options->is_series;
    slot_list unlabeled;
    if (!open_file(source, &request) || !read_header(source, &request) ||
        !table_survey(source, &request, &unlabeled))
        return NULL;
    if (!source->is.size)
        error_set(dataset_error(source), MR_BAD_DATA, "%s: there are no rows below its header", source->name);
    if (self->header.time >= 0)
        settle_type(source, &request, name_at(self, self->header.time), self->header.time);
    if (options->columns)
        name_columns(source, &request);
    if (self->is_series && object_ready(source))
        table_order_by_time(source);
    const text_file *file = &self->file.text;
    source->stored_parts = !file->converted && file->size > MEMORY_BUDGET && !self->order;
    source->is.content = self->header.text < 0 ? CONTENT_ARRAYS : CONTENT_TEXT;
    source->is.has_chosen_columns = options->features != NULL;
    source->is.text_name = table_text_name(self);
    source->is.text_form = self->header.text_pair < 0 ? TEXT_EXAMPLES : TEXT_PAIRS;
    return leave_out(source, unlabeled);
}

mr_dataset *mr_dataset_table_ex(const mr_dataset_table_options *options)
{
    table_request request = {.needs_label = true};
    return OPTIONS_READ(&request.columns, options) ? table_source(&request) : NULL;
}
