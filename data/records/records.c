/* TFRecord files of tf.train.Example as a source. Opening one reads the first record if it holds images with
 * numbers for labels, and otherwise all of them: to learn the features, and then the classes. */
#include "data/records/records.h"

#include "core/context/context.h"
#include "data/engine/reader.h"
#include "data/records/extract.h"
#include "data/sources/tfrecord.h"
#include "data/tables/labels.h"
#include "data/transforms/labeled.h"

#include <stdio.h>
#include <string.h>

/* What is kept of each record of a shard, since one in gzip cannot be looked up. Either may be empty. */
typedef struct shard_notes {
    LIST(uint64_t) input_hashes;
    name_list ids;
} shard_notes;

typedef struct records {
    tfrecord_files files;
    extraction extraction;
    shard_notes *notes;
} records;

static bool take_example(const records *self, mr_element *element, example *parsed)
{
    size_t size;
    const uint8_t *bytes = tfrecord_take(&self->files, element, &size);
    return bytes && example_parse(element, bytes, size, parsed);
}

static bool parse_record(const invocation *from, mr_element *element)
{
    const records *self = from->settings;
    example record;
    if (!take_example(self, element, &record) || !extract_inputs(&self->extraction, record, element))
        return false;
    if (extract_label(&self->extraction, record, element))
        return true;
    if (!from->reader->how.needs_no_labels || element->error->code == MR_OUT_OF_MEMORY)
        return false;
    error_clear(element->error);
    return extract_no_label(&self->extraction, element);
}

static bool load_indexed(const invocation *from, mr_element *element)
{
    const records *self = from->settings;
    return tfrecord_read(&self->files, from->index, element) && parse_record(from, element);
}

static bool fetch_indexed(reader *self, int64_t epoch, int64_t slot, element_plan *out)
{
    const records *all = self->dataset->settings;
    reader_issue(self, epoch, tfrecord_index_of(&all->files, slot), out);
    return reader_add_invocation(self, out);
}

static void close_stream(reader *self)
{
    tfrecord_rewind(self->state);
}

static bool next_streamed(reader *self, element_plan *out)
{
    const records *all = self->dataset->settings;
    if (self->position == 0)
        tfrecord_rewind(self->state);
    int64_t index = tfrecord_next(&all->files, self->state, &out->payload);
    if (index < 0)
        return false;
    reader_issue(self, self->epoch, index, out);
    return reader_add_invocation(self, out);
}

static const char *path_of(const records *self, int64_t index)
{
    return self->files.shards[tfrecord_shard_of(index)].path;
}

static void describe(const mr_dataset *source, int64_t index, origin_string *out)
{
    snprintf(out->text, sizeof out->text, "%s record %" PRId64, path_of(source->settings, index),
             tfrecord_number_of(index));
}

/* Like a table's row, a record is known by its inputs' values. An image is known by its place. */
static uint64_t identify(const mr_dataset *source, int64_t index)
{
    const records *self = source->settings;
    size_t number = (size_t)tfrecord_number_of(index);
    const shard_notes *notes = &self->notes[tfrecord_shard_of(index)];
    return number < notes->input_hashes.count ? notes->input_hashes.items[number]
                                              : hash_string(number, basename(path_of(self, index)));
}

static bool tell_id(const mr_dataset *source, int64_t index, origin_string *out)
{
    const records *self = source->settings;
    size_t number = (size_t)tfrecord_number_of(index);
    const name_list *ids = &self->notes[tfrecord_shard_of(index)].ids;
    snprintf(out->text, sizeof out->text, "%s", number < ids->count ? ids->items[number] : "");
    return self->extraction.choice.id;
}

static void destroy(void *settings)
{
    tfrecord_close(&((records *)settings)->files);
}

static const dataset_kind indexed_kind = {
    .name = "read",
    .apply = load_indexed,
    .fetch = fetch_indexed,
    .describe = describe,
    .identify = identify,
    .tell_id = tell_id,
    .destroy = destroy,
};
static const dataset_kind stream_kind = {
    .name = "read",
    .apply = parse_record,
    .next = next_streamed,
    .state_size = sizeof(tfrecord_cursor),
    .close = close_stream,
    .describe = describe,
    .identify = identify,
    .tell_id = tell_id,
};

/* What opening the files needs for a while. */
typedef struct survey {
    mr_dataset *source;
    records *records;
    const records_request *request;
    arena memory;
    mr_element element; /* its error is the record's own */
    int64_t index, slot;
    int64_t visited;
    slot_list unlabeled;
    name_index labels;
} survey;

/* Visits the sound records until `visit` returns false. The others are reported when they are read, unless
 * there are no sound ones. */
static bool scan_records(survey *self, bool (*visit)(survey *, example))
{
    error_state *error = self->memory.error;
    error_state fault = {0}, first_fault = {0};
    tfrecord_cursor at = {0};
    self->visited = 0;
    self->slot = -1;
    for (bool goes_on = true; goes_on && !error->code; error_clear(&fault), element_reset(&self->element)) {
        self->element.error = error;
        if ((self->index = tfrecord_next(&self->records->files, &at, &self->element)) < 0)
            break;
        self->slot++;
        self->element.error = &fault;
        example record;
        if (take_example(self->records, &self->element, &record)) {
            self->visited++;
            goes_on = visit(self, record);
        } else if (!first_fault.code) {
            error_set(&first_fault, fault.code, "%s: %s",
                      origin_text((origin){self->source, .index = self->index}).text, fault.message);
        }
        if (fault.code == MR_OUT_OF_MEMORY)
            error_adopt(error, &fault);
    }
    tfrecord_rewind(&at);
    self->element.error = error;
    if (!self->visited && first_fault.code)
        error_adopt(error, &first_fault);
    return self->visited
               ? !error->code
               : FAIL(error, MR_BAD_DATA, "%s: the file is empty; fetch it again", self->source->name);
}

static bool list_features(survey *self, example record)
{
    feature_catalog *catalog = &self->records->extraction.catalog;
    if (catalog_add(catalog, record))
        return self->visited > 1 || !choice_is_image(self->request, catalog);
    error_prefix(self->memory.error, "%s", self->source->name);
    return false;
}

static uint64_t hash_arrays(const mr_element *element)
{
    uint64_t hash = 0;
    for (int i = 0; i < element->count; i++)
        hash = hash_bytes(hash, element->arrays[i].data, array_bytes(&element->arrays[i]));
    return hash;
}

/* The inputs' values are the record's name. With the label's they go into the fingerprint. */
static void hash_values(survey *self, example record)
{
    const extraction *from = &self->records->extraction;
    extract_inputs(from, record, &self->element);
    uint64_t hash = hash_arrays(&self->element);
    shard_notes *notes = &self->records->notes[tfrecord_shard_of(self->index)];
    while ((int64_t)notes->input_hashes.count <= tfrecord_number_of(self->index))
        if (!LIST_PUSH(&self->source->base.memory, &notes->input_hashes, hash))
            return;
    if (from->choice.label_facts.kind != FEATURE_BYTES)
        extract_label(from, record, &self->element);
    self->source->hash = random_mix(self->source->hash, hash_arrays(&self->element));
}

static void keep_id(survey *self, example record)
{
    arena *memory = &self->source->base.memory;
    name_list *ids = &self->records->notes[tfrecord_shard_of(self->index)].ids;
    while ((int64_t)ids->count <= tfrecord_number_of(self->index))
        if (!LIST_PUSH(memory, ids, ""))
            return;
    ids->items[ids->count - 1] = extract_id(&self->records->extraction, record, memory);
}

static bool notice_values(survey *self, example record)
{
    const extraction *from = &self->records->extraction;
    const char *label = from->choice.label_facts.kind == FEATURE_BYTES
                            ? extract_label_text(from, record, &self->element)
                            : NULL;
    if (label && *label)
        self->source->hash =
            random_mix(self->source->hash, (uint64_t)name_index_add(&self->labels, label, strlen(label)));
    if (from->choice.id)
        keep_id(self, record);
    if (from->choice.image)
        return true;
    hash_values(self, record);
    if ((self->request->table.columns.columns || from->choice.gives_columns) &&
        extraction_lacks_label(from, record))
        (void)LIST_PUSH(&self->source->base.memory, &self->unlabeled, self->slot);
    return true;
}

static void take_survey(survey *self)
{
    mr_dataset *source = self->source;
    extraction *found = &self->records->extraction;
    const feature_choice *choice = &found->choice;
    self->records->notes =
        arena_allocate(&source->base.memory, self->records->files.count, sizeof(shard_notes));
    if (!self->records->notes || !scan_records(self, list_features) ||
        !choice_make(source, self->request, &found->catalog, &found->choice) ||
        !extraction_name_columns(&source->base.memory, found))
        return;
    if ((!choice->image || choice->id || choice->label_facts.kind == FEATURE_BYTES) &&
        scan_records(self, notice_values))
        labels_find_classes(source, &self->labels, self->visited, &found->classes);
}

static void set_traits(traits *is, const extraction *found, const records_request *request)
{
    const feature_choice *choice = &found->choice;
    is->content = choice->image ? CONTENT_IMAGES : choice->text ? CONTENT_TEXT : CONTENT_ARRAYS;
    is->has_columns = choice->gives_columns;
    is->has_chosen_columns = request->table.columns.features != NULL;
    feature_facts first =
        choice->features.count ? found->catalog.facts.items[*choice->features.items] : (feature_facts){0};
    is->longest_list = first.fewest != first.most ? (int)first.most : 0;
    is->text_name = extraction_text_name(found);
    is->text_form = choice->text_pair ? TEXT_PAIRS : TEXT_EXAMPLES;
}

static mr_dataset *leave_out_unlabeled(const survey *self)
{
    mr_dataset *source = self->source;
    if (!object_ready(source))
        return NULL;
    if (self->unlabeled.count)
        mr_log(source->base.context, MR_LOG_WARNING,
               "%s: only predictions have the %zu of its %" PRId64 " records that lack a label", source->name,
               self->unlabeled.count, self->visited);
    mr_dataset *labeled = dataset_without_unlabeled(source, self->unlabeled);
    if (labeled && source->is.is_stream)
        labeled->is.size = MR_UNKNOWN;
    return labeled;
}

mr_dataset *records_source(const records_request *request)
{
    const mr_dataset_table_options *wanted = &request->table.columns;
    if (wanted->is_series || wanted->series || wanted->date_order || wanted->no_header)
        return dataset_refuse(wanted->context,
                              "%s: --window, --series, --date-order and --no-header are not for TFRecord "
                              "files; leave them out, or give a CSV file",
                              wanted->path);
    mr_dataset *source = source_new(wanted->context, &indexed_kind, wanted->path, NULL, sizeof(records));
    records *self = source ? source->settings : NULL;
    if (!self || !tfrecord_open(source, &self->files))
        return NULL;
    source->kind = source->is.is_stream ? &stream_kind : &indexed_kind;
    arena *memory = &source->base.memory;
    self->extraction = (extraction){.catalog.names.memory = memory,
                                    .encoding = arena_string(memory, wanted->encoding),
                                    .classes.memory = memory};
    survey opening = {source, self, request, {.error = memory->error}, .labels.memory = &opening.memory};
    take_survey(&opening);
    scratch_free(&opening.element.memory);
    arena_free(&opening.memory);
    if (object_ready(source) && !source->is.is_stream && !self->extraction.choice.image)
        tfrecord_keep(memory->error, &self->files);
    set_traits(&source->is, &self->extraction, request);
    return leave_out_unlabeled(&opening);
}

mr_dataset *mr_dataset_tfrecord_ex(const mr_dataset_tfrecord_options *options)
{
    mr_dataset_tfrecord_options given;
    if (!OPTIONS_READ(&given, options))
        return NULL;
    mr_dataset_table_options wanted = {.context = given.context,
                                       .path = given.pattern,
                                       .features = given.features,
                                       .text = given.text,
                                       .label = given.label,
                                       .ignore = given.ignore,
                                       .columns = given.columns};
    return records_source(&(records_request){.table = {.columns = wanted, .needs_label = true}});
}

mr_dataset *(mr_dataset_tfrecord)(mr_context *mr, const char *pattern)
{
    return mr_dataset_tfrecord(mr, pattern);
}
