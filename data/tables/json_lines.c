/* JSON Lines as a source. The lines are indexed, and parsed when read. Their keys stand for a table's
 * columns. */
#include "data/tables/json_lines.h"

#include "core/base/text/byte_order_mark.h"
#include "core/base/text/json.h"
#include "core/base/text/text.h"
#include "core/context/context.h"
#include "data/engine/reader.h"
#include "data/preprocessing/remember.h"
#include "data/sources/encoding.h"
#include "data/sources/lines.h"
#include "data/sources/text_arrays.h"
#include "data/tables/delimited/csv.h"
#include "data/tables/dialogue.h"
#include "data/tables/labels.h"
#include "data/tables/pairs.h"

#include <string.h>

typedef struct records {
    line_file file;
    const char *text, *text_pair, *label; /* keys, or NULL */
    bool takes_dialogues;
    bool has_fraction_labels;
    name_index classes;
} records;

bool json_lines_has_signature(const void *head, size_t size)
{
    const char *bytes = head;
    size_t place = encoding_of(head, size, NULL).mark_bytes;
    for (const char *wanted = "{\""; *wanted; wanted++, place++) {
        while (place < size && bytes[place] && strchr(" \t\r\n", bytes[place]))
            place++;
        if (place >= size || bytes[place] != *wanted)
            return false;
    }
    return true;
}

/* Ids can be too large for an integer, and a label may as well be a double. NULL on failure. */
static json_t *read_record(error_state *error, scratch *memory, const records *self, int64_t index)
{
    const char *line = line_file_read(error, memory, &self->file, index);
    json_error_t problem = {0};
    json_t *record = line ? json_parse(error, after_byte_order_mark(line),
                                       JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, &problem)
                          : NULL;
    if (json_is_object(record))
        return record;
    error_set(error, MR_BAD_DATA,
              "it is not a JSON object%s%s%s; write each example as one, on a line of its own",
              record ? "" : " (", record ? "" : problem.text, record ? "" : ")");
    json_decref(record);
    return NULL;
}

/* A label as a table would hold it: "" if it is missing, and NULL if it is no single value. */
static const char *spell_label(arena *memory, const json_t *label)
{
    if (json_is_number(label)) {
        text spelled = {.memory = memory};
        text_append(&spelled, "%.17g", json_number_value(label));
        return text_string(&spelled);
    }
    if (json_is_boolean(label))
        return json_is_true(label) ? "1" : "0";
    return !label || json_is_null(label) ? "" : json_string_value(label);
}

static bool label_is_number(const char *label, double *number)
{
    char *end;
    *number = text_to_number(label, &end);
    return end != label && !*end && fabs(*number) < 0x1p53;
}

static bool add_spelled_label(const records *self, const char *label, mr_element *element)
{
    if (!label)
        return FAIL(element->error, MR_BAD_DATA, "its \"%s\" must be a number or the name of a class",
                    self->label);
    if (self->classes.names.count) {
        int64_t class = name_index_find(&self->classes, label, strlen(label));
        return class >= 0 ? element_add_label(element, class) : label_refuse(element->error, label);
    }
    double number;
    if (!label_is_number(label, &number))
        return label_refuse(element->error, label);
    mr_dtype dtype = self->has_fraction_labels ? MR_FLOAT32 : MR_INT64;
    void *value = element_add(element, "y", dtype, (mr_shape){0});
    if (value)
        values_fill(value, dtype, 1, number);
    return value != NULL;
}

static bool add_label(const invocation *from, const json_t *record, mr_element *element)
{
    const records *self = from->settings;
    arena memory = {.error = element->error};
    bool added = add_spelled_label(self, spell_label(&memory, json_object_get(record, self->label)), element);
    arena_free(&memory);
    if (added || !from->reader->how.needs_no_labels || element->error->code == MR_OUT_OF_MEMORY)
        return added;
    error_clear(element->error);
    return mr_element_set(element, "y", self->has_fraction_labels ? MR_FLOAT32 : MR_INT64, (mr_shape){0});
}

static bool add_text(const records *self, const json_t *record, const char *key, const char *name,
                     mr_element *element)
{
    const char *string = json_string_at(record, key);
    if (string)
        return element_add_text(element, name, string);
    return FAIL(element->error, MR_BAD_DATA,
                "it has no string \"%s\"%s; add one, or choose another key with --text", key,
                self->takes_dialogues ? ", no \"prompt\" with a \"completion\", and no \"messages\"" : "");
}

static bool add_inputs(const records *self, json_t *record, mr_element *element)
{
    if (self->takes_dialogues && record_is_dialogue(record))
        return dialogue_add(record, element);
    return add_text(self, record, self->text ? self->text : "text", self->text_pair ? TEXT_ARRAY : "x",
                    element) &&
           (!self->text_pair || add_text(self, record, self->text_pair, TEXT_PAIR_ARRAY, element));
}

static bool load_record(const invocation *from, mr_element *element)
{
    const records *self = from->settings;
    json_t *record = read_record(element->error, &element->memory, self, from->index);
    bool loaded =
        record && add_inputs(self, record, element) && (!self->label || add_label(from, record, element));
    json_decref(record);
    return loaded;
}

/* A hash of the inputs, which is the same however they are written and whatever their label. */
static uint64_t identify(const mr_dataset *source, int64_t index)
{
    mr_element inputs = {.error = &(error_state){0}};
    json_t *record = read_record(inputs.error, &inputs.memory, source->settings, index);
    uint64_t hash = record && add_inputs(source->settings, record, &inputs) ? 0 : (uint64_t)index;
    for (int i = 0; i < inputs.count; i++)
        hash = hash_bytes(hash, inputs.arrays[i].data, array_bytes(&inputs.arrays[i]));
    json_decref(record);
    scratch_free(&inputs.memory);
    return hash;
}

static const dataset_kind records_kind = {
    .name = "read",
    .apply = load_record,
    .describe = line_file_describe,
    .identify = identify,
    .destroy = line_file_close,
};

/* What opening a file needs for a while. */
typedef struct survey {
    mr_dataset *source;
    const table_request *request;
    arena memory;
    name_index labels;
    bool has_seen_keys, has_seen_pair;
} survey;

static csv_row keys_of(arena *memory, json_t *record)
{
    csv_row keys = {.fields = arena_allocate(memory, json_object_size(record) + 1, sizeof *keys.fields)};
    for (void *member = json_object_iter(record); keys.fields && member;
         member = json_object_iter_next(record, member))
        keys.fields[keys.count++] = (char *)json_object_iter_key(member);
    return keys;
}

static const char *key_at(const survey *self, const csv_row *keys, int place)
{
    return place < 0 ? NULL : arena_string(&self->source->base.memory, keys->fields[place]);
}

/* The first record shows which texts there are. */
static void choose_texts(survey *self, const csv_row *keys)
{
    records *all = self->source->settings;
    column_pair found =
        all->text || self->request->use != TABLE_FOR_ENCODER ? (column_pair){-1, -1} : pair_find(keys);
    if (!all->text && self->request->preferred_text)
        all->text = key_at(self, keys, csv_find(keys, self->request->preferred_text));
    if (!all->text)
        all->text = key_at(self, keys, found.first >= 0 ? found.first : csv_find_any(keys, TEXT_NAMES));
    if (!all->text_pair)
        all->text_pair = key_at(self, keys, found.second);
    self->has_seen_keys = true;
}

/* A pair may turn up only after the first record, so each is asked until one has it. */
static void report_pair(survey *self, const csv_row *keys)
{
    const records *all = self->source->settings;
    if (self->has_seen_pair || (!all->text_pair && pair_find(keys).first < 0))
        return;
    column_pair read = {all->text ? csv_find(keys, all->text) : -1,
                        all->text_pair ? csv_find(keys, all->text_pair) : -1};
    pair_report(self->source, keys, read, self->request->columns.text != NULL);
    self->has_seen_pair = true;
}

/* The label may be missing from the first records, so each is asked until one has it. */
static void notice_record(survey *self, json_t *record, arena *memory)
{
    records *all = self->source->settings;
    csv_row keys = keys_of(memory, record);
    if (!self->has_seen_keys)
        choose_texts(self, &keys);
    report_pair(self, &keys);
    if (self->request->use == TABLE_FOR_LANGUAGE_MODEL)
        return;
    if (!all->label)
        all->label = key_at(self, &keys, csv_find_any(&keys, LABEL_NAMES));
    const char *label = all->label ? spell_label(memory, json_object_get(record, all->label)) : "";
    double number;
    if (label && label_is_number(label, &number))
        all->has_fraction_labels |= number != trunc(number);
    if (!label || *label)
        name_index_add(&self->labels, label ? label : "", label ? strlen(label) : 0);
}

/* A line that cannot be read is left for the pipeline to report, or to skip. */
static void survey_records(survey *self)
{
    bool needs_all = self->request->use != TABLE_FOR_LANGUAGE_MODEL;
    scratch line = {0};
    for (int64_t i = 0;
         i < self->source->is.size && object_ready(self->source) && (needs_all || !self->has_seen_keys);
         i++) {
        error_state fault = {0};
        arena memory = {.error = self->memory.error};
        json_t *record = read_record(&fault, &line, self->source->settings, i);
        if (record)
            notice_record(self, record, &memory);
        if (fault.code == MR_OUT_OF_MEMORY)
            error_adopt(memory.error, &fault);
        json_decref(record);
        arena_free(&memory);
        scratch_reset(&line);
    }
    scratch_free(&line);
}

static void settle_labels(survey *self)
{
    mr_dataset *source = self->source;
    records *all = source->settings;
    if (!self->labels.names.count && !self->request->needs_label)
        all->label = NULL;
    if (all->label && !self->labels.names.count)
        error_set(self->memory.error, MR_BAD_DATA, "%s: no line has a \"%s\"; choose another --label",
                  source->name, all->label);
    if (all->label && (text_equal(all->label, all->text) || text_equal(all->label, all->text_pair)))
        dataset_refuse(source,
                       "%s: \"%s\" is both the label and an input, so the model would read its answer; "
                       "choose another --label",
                       source->name, all->label);
    if (object_ready(source) && all->label && !all->has_fraction_labels)
        labels_find_classes(source, &self->labels, source->is.size, &all->classes);
}

/* NULL if the first line holds none, which is left for the source to report. */
static json_t *read_first_record(const mr_dataset_table_options *wanted)
{
    error_state fault = {0};
    csv_file file;
    json_t *record = NULL;
    if (csv_open(&fault, wanted->path, wanted->encoding, &file)) {
        csv_scanner scanner;
        csv_scan(&scanner, &file, file.data, &fault, &file.memory);
        const char *line = csv_next_line(&scanner, &(int64_t){0});
        record = line ? json_parse(&fault, line, JSON_DECODE_INT_AS_REAL, NULL) : NULL;
    }
    csv_close(&file);
    if (fault.code == MR_OUT_OF_MEMORY)
        error_adopt(&wanted->context->error, &fault);
    return record;
}

bool json_lines_hold_only_text(const table_request *request)
{
    const mr_dataset_table_options *wanted = &request->columns;
    if (request->use == TABLE_FOR_LANGUAGE_MODEL)
        return true;
    if (text_count(wanted->features) || wanted->ignore || wanted->id || wanted->is_series)
        return false;
    json_t *first = read_first_record(wanted);
    arena memory = {.error = &wanted->context->error};
    csv_row keys = keys_of(&memory, first);
    bool has_text = wanted->text || request->use == TABLE_FOR_ENCODER ||
                    csv_find_any(&keys, TEXT_NAMES) >= 0 || pair_find(&keys).first >= 0;
    bool is_text = !json_is_object(first) || record_is_dialogue(first) || (has_text && !wanted->columns);
    arena_free(&memory);
    json_decref(first);
    return is_text;
}

mr_dataset *json_lines_source(const table_request *request)
{
    const mr_dataset_table_options *wanted = &request->columns;
    mr_dataset *source = source_new(wanted->context, &records_kind, wanted->path, NULL, sizeof(records));
    if (!source ||
        !line_file_open(source, wanted->encoding, (line_cutting){1, SIZE_MAX, .drops_blank = true}))
        return NULL;
    records *self = source->settings;
    arena *memory = &source->base.memory;
    self->text = arena_string(memory, wanted->text);
    self->text_pair = arena_string(memory, wanted->text_pair);
    self->label = request->use == TABLE_FOR_LANGUAGE_MODEL ? NULL : arena_string(memory, wanted->label);
    self->takes_dialogues = request->use != TABLE_FOR_ENCODER && !wanted->text;
    self->classes.memory = memory;
    survey found = {source, request, .memory.error = memory->error, .labels.memory = &found.memory};
    survey_records(&found);
    settle_labels(&found);
    arena_free(&found.memory);
    source->is.text_form = self->text_pair ? TEXT_PAIRS : TEXT_RECORDS;
    source->is.text_name = self->text_pair ? TEXT_ARRAY : NULL;
    source->reading_hash = self->takes_dialogues;
    dataset_remember(source, json_pack("{ss s[] ss* ss* ss*}", "stage", "table", "features", "text",
                                       self->text, "text_pair", self->text_pair, "label", self->label));
    return dataset_finish(source);
}
