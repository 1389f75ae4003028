/* millrace data: runs the input pipeline alone, and reports its examples, its classes and its speed. */
#include "commands/commands.h"
#include "json.h"
#include "source.h"
#include "terminal.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    MOST_NUMBERED_CLASSES = 1 << 16, /* larger whole labels are taken for measurements */
    NAME_WIDTH = 24,
};

typedef struct tally {
    const mr_dataset *dataset;
    const mr_element *first;
    const char *const *class_names;
    int64_t *counts; /* of the first epoch's examples, for each class */
    int64_t class_limit;
    bool has_classes;
    int64_t examples, batches;
    double seconds;
} tally;

typedef struct shape_words {
    char text[MR_MAX_RANK * 21];
} shape_words;

static shape_words row_shape(const mr_array *batch)
{
    shape_words result = {""};
    char *end = result.text;
    for (int axis = 1; axis < batch->shape.rank; axis++)
        end += sprintf(end, "%s%" PRId64, axis > 1 ? "x" : "", batch->shape.dims[axis]);
    return result;
}

/* -1 for a label that is no class's number. */
static int64_t label_at(const mr_array *y, int64_t row)
{
    switch (y->dtype) {
    case MR_INT64:
    case MR_UINT64:
        return ((const int64_t *)y->data)[row];
    case MR_INT32:
    case MR_UINT32:
        return ((const int32_t *)y->data)[row];
    case MR_INT16:
        return ((const int16_t *)y->data)[row];
    case MR_UINT16:
        return ((const uint16_t *)y->data)[row];
    case MR_INT8:
        return ((const uint8_t *)y->data)[row] <= INT8_MAX ? ((const uint8_t *)y->data)[row] : -1;
    case MR_UINT8:
    case MR_BOOL:
        return ((const uint8_t *)y->data)[row];
    default:
        return -1;
    }
}

static void count_classes(tally *self, const mr_array *y)
{
    self->has_classes &= y && mr_shape_size(y->shape) == y->shape.dims[0];
    for (int64_t row = 0; self->has_classes && row < y->shape.dims[0]; row++) {
        int64_t label = label_at(y, row);
        self->has_classes = label >= 0 && label < self->class_limit;
        if (self->has_classes)
            self->counts[label]++;
    }
}

/* It follows the batch stage, so it sees each batch in order, on the iterator's thread. */
static void count_batch(mr_element *batch, void *user_data)
{
    tally *self = user_data;
    const mr_array *array = mr_element_at(batch, 0);
    const mr_array *first = mr_element_at(self->first, 0);
    if (array->shape.rank != first->shape.rank ||
        memcmp(array->shape.dims + 1, first->shape.dims + 1,
               (size_t)(first->shape.rank - 1) * sizeof(int64_t)) != 0)
        mr_element_fail(batch,
                        "%s: the image is %s, but the first is %s; give them one size with --image-size",
                        mr_element_origin(batch, 0), row_shape(array).text, row_shape(first).text);
    self->examples += array->shape.dims[0];
    self->batches++;
    const mr_array *unmixed = mr_element_find(batch, "mix_class");
    if (mr_element_epoch(batch) == 0)
        count_classes(self, unmixed ? unmixed : mr_element_find(batch, "y"));
}

static bool is_listed(const tally *self, int64_t label)
{
    return self->has_classes && (self->class_names || self->counts[label]);
}

typedef struct number_words {
    char text[24];
} number_words;

static const char *class_name(const tally *self, int64_t label, number_words *room)
{
    snprintf(room->text, sizeof room->text, "%" PRId64, label);
    return self->class_names ? self->class_names[label] : room->text;
}

static double stage_share(const mr_iterator *iterator, size_t index)
{
    double total = 0;
    double seconds;
    for (size_t i = 0; mr_iterator_stage(iterator, i, &seconds); i++)
        total += seconds;
    mr_iterator_stage(iterator, index, &seconds);
    return total > 0 ? seconds / total : 0;
}

static void print_text(const tally *self, const mr_iterator *iterator)
{
    printf("%" PRId64 " examples in %.3f s: %.0f examples/s\n", self->examples, self->seconds,
           (double)self->examples / self->seconds);
    if (mr_iterator_skipped(iterator))
        printf("%" PRId64 " bad examples skipped\n", mr_iterator_skipped(iterator));
    const char *column, *taken_as;
    for (size_t i = 0; (column = mr_dataset_column(self->dataset, i, &taken_as)); i++) {
        printf("%s  ", i ? "" : "\nColumns\n");
        print_name(column, NAME_WIDTH);
        printf(" ");
        print_name(taken_as, 0);
        printf("\n");
    }
    const mr_array *array;
    for (size_t i = 0; (array = mr_element_at(self->first, i)); i++) {
        printf("%s  ", i ? "" : "\nEach example\n");
        print_name(array->name, NAME_WIDTH);
        printf(" %s %s\n", mr_dtype_name(array->dtype),
               array->shape.rank > 1 ? row_shape(array).text : "scalar");
    }
    printf("%s", self->has_classes ? "\nExamples of each class\n" : "");
    for (int64_t label = 0; label < self->class_limit; label++) {
        if (!is_listed(self, label))
            continue;
        printf("  ");
        print_name(class_name(self, label, &(number_words){""}), NAME_WIDTH);
        printf(" %" PRId64 "\n", self->counts[label]);
    }
    const char *stage;
    for (size_t i = 0; (stage = mr_iterator_stage(iterator, i, NULL)); i++)
        printf("%s  %-24s %5.1f%%\n", i ? "" : "\nShare of the time\n", stage,
               100 * stage_share(iterator, i));
}

static json_t *json_of_tally(const tally *self, const mr_iterator *iterator)
{
    json_t *arrays = json_object(), *classes = json_object(), *stages = json_array();
    json_t *columns = json_object();
    const char *column, *taken_as;
    for (size_t i = 0; (column = mr_dataset_column(self->dataset, i, &taken_as)); i++)
        columns = json_with_member(columns, column, json_of_name(taken_as));
    const mr_array *array;
    for (size_t i = 0; (array = mr_element_at(self->first, i)); i++) {
        json_t *shape = json_of_shape(array->shape);
        json_array_remove(shape, 0);
        arrays = json_with_member(arrays, array->name,
                                  json_pack("{ss so}", "dtype", mr_dtype_name(array->dtype), "shape", shape));
    }
    for (int64_t label = 0; label < self->class_limit; label++)
        if (is_listed(self, label))
            classes = json_with_member(classes, class_name(self, label, &(number_words){""}),
                                       json_integer(self->counts[label]));
    const char *stage;
    for (size_t i = 0; (stage = mr_iterator_stage(iterator, i, NULL)); i++)
        stages =
            json_with_item(stages, json_pack("{ss sf}", "name", stage, "share", stage_share(iterator, i)));
    return json_pack("{sI sI sI sf so so so so so}", "examples", (json_int_t)self->examples, "batches",
                     (json_int_t)self->batches, "skipped", (json_int_t)mr_iterator_skipped(iterator),
                     "seconds", self->seconds, "examples_per_second",
                     json_of_number((double)self->examples / self->seconds), "arrays", arrays, "classes",
                     classes, "stages", stages, "columns", columns);
}

static double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static void run_pipeline(mr_context *mr, const flags *given, mr_dataset *batches, tally *self)
{
    mr_iterator *iterator =
        mr_iterator_new(mr_dataset_map(batches, count_batch, self), .epochs = given->epochs, .profile = true);
    double start = seconds_now();
    if (given->output)
        mr_iterator_write(iterator, given->output);
    while (mr_iterator_next(iterator))
        continue;
    self->seconds = seconds_now() - start;
    if (!self->examples)
        mr_error_raise(mr, "%s: there are no examples%s", given->argument,
                       given->drop_remainder ? " for a whole batch; lower --batch-size" : " to read");
    if (given->preview)
        mr_dataset_preview(batches, given->preview);
    if (!mr_error_code(mr) && given->json)
        print_json(mr, json_of_tally(self, iterator));
    else if (!mr_error_code(mr))
        print_text(self, iterator);
}

/* A file is written for a model of the user's, which gets raw numbers unless told otherwise. */
static source_defaults defaults_of(mr_context *mr, const flags *given)
{
    if (!given->like)
        return (source_defaults){.encodes_columns = !given->output};
    const char *preprocessing =
        mr_model_preprocessing(mr_model_load(mr, given->like, .skip_optimizer_state = true));
    if (!preprocessing)
        mr_error_raise(mr, "%s remembers no preprocessing; give the flags instead of --like", given->like);
    return (source_defaults){.preprocessing = preprocessing};
}

int command_data(mr_context *mr, const flags *given)
{
    source_defaults model = defaults_of(mr, given);
    mr_dataset *source = source_open(mr, given, given->argument, model);
    mr_dataset *batches = source_batches(mr, given, source, model, SOURCE_INSPECTION);
    tally self = {.dataset = batches,
                  .first = mr_dataset_peek(batches),
                  .class_names = mr_dataset_class_names(batches),
                  .has_classes = true};
    self.class_limit = self.class_names ? mr_dataset_class_count(batches) : MOST_NUMBERED_CLASSES;
    self.counts = calloc((size_t)self.class_limit, sizeof *self.counts);
    if (self.counts)
        run_pipeline(mr, given, batches, &self);
    else
        mr_error_raise(mr, "out of memory");
    free(self.counts);
    return EXIT_SUCCESS;
}
