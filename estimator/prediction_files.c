/* Writing a stream of predictions as a table or as HDF5. */
#include "estimator/predictions.h"

#include "core/context/ranks.h"
#include "core/storage/csv.h"
#include "core/storage/output/check.h"
#include "data/engine/files.h"

#include <inttypes.h>

/* Files hold rectangles, so every example must be shaped like the first. */
static bool check_shapes(error_state *error, const mr_prediction *next, const mr_array *first)
{
    for (size_t i = 0; i < next->output_count; i++)
        if (!shape_equal(next->outputs[i].shape, first[i].shape))
            return FAIL(error, MR_BAD_DATA,
                        "%s: its output is %s, but the first example's was %s; give inputs one size",
                        next->origin, shape_text(next->outputs[i].shape).text,
                        shape_text(first[i].shape).text);
    return true;
}

static mr_array *copy_layout(arena *memory, const mr_prediction *first)
{
    mr_array *layout = first ? arena_copy(memory, first->outputs, first->output_count, sizeof *layout) : NULL;
    for (size_t i = 0; layout && i < first->output_count; i++)
        layout[i].name = arena_string(memory, layout[i].name);
    return memory->error->code ? NULL : layout;
}

static void append_header(text *line, const mr_predictions *stream)
{
    const mr_prediction *first = &stream->current;
    const char *const *class_names = stream->estimator->model->signature.class_names;
    text_append(line, "example%s", stream->has_classes ? ",class,score" : "");
    size_t known = text_count(class_names);
    for (size_t i = 0; i < first->output_count; i++) {
        const mr_array *output = &first->outputs[i];
        size_t count = (size_t)mr_shape_size(output->shape);
        for (size_t j = 0; j < count; j++) {
            text_append(line, ",");
            csv_append_text(line, i == 0 && count == known ? class_names[j]
                                  : count == 1             ? output->name
                                               : arena_format(line->memory, "%s_%zu", output->name, j));
        }
    }
    text_append(line, "\n");
}

static void append_row(text *line, const mr_prediction *row, bool has_classes)
{
    csv_append_text(line, row->origin);
    if (row->class_name) {
        text_append(line, ",");
        csv_append_text(line, row->class_name);
    } else if (row->class_index >= 0) {
        text_append(line, ",%" PRId64, row->class_index);
    }
    if (row->class_index >= 0)
        text_append(line, ",%.9g", row->score);
    else if (has_classes)
        text_append(line, ",,");
    for (size_t i = 0; i < row->output_count; i++)
        for (int64_t j = 0; j < mr_shape_size(row->outputs[i].shape); j++)
            text_append(line, ",%.9g", ((const float *)row->outputs[i].data)[j]);
    text_append(line, "\n");
}

static void write_table(mr_predictions *stream, const char *path, arena *scratch)
{
    const mr_prediction *row = mr_predictions_next(stream);
    const mr_array *layout = copy_layout(scratch, row);
    file_writer writer;
    if (!layout || !file_writer_open(&writer, scratch->error, path))
        return;
    text line = {.memory = scratch};
    append_header(&line, stream);
    for (; row && check_shapes(scratch->error, row, layout); row = mr_predictions_next(stream)) {
        append_row(&line, row, stream->has_classes);
        file_writer_append(&writer, line.bytes, line.length);
        line.length = 0;
    }
    if (scratch->error->code)
        file_writer_abandon(&writer);
    else
        file_writer_commit(&writer);
}

static void write_arrays(mr_predictions *stream, const char *path, arena *scratch)
{
    const mr_prediction *row = mr_predictions_next(stream);
    const mr_array *layout = copy_layout(scratch, row);
    size_t count = layout ? row->output_count : 0;
    text *gathered = layout ? arena_allocate(scratch, count, sizeof *gathered) : NULL;
    if (!gathered)
        return;
    name_list examples = {0};
    for (; row && check_shapes(scratch->error, row, layout); row = mr_predictions_next(stream)) {
        (void)LIST_PUSH(scratch, &examples, arena_string(scratch, row->origin));
        for (size_t i = 0; i < count; i++) {
            gathered[i].memory = scratch;
            text_append_bytes(&gathered[i], row->outputs[i].data,
                              (size_t)mr_shape_size(layout[i].shape) * sizeof(float));
        }
    }
    hdf5_file *file = scratch->error->code ? NULL : hdf5_create(scratch->error, path, 0);
    for (size_t i = 0; file && i < count; i++) {
        const char *name = arena_format(scratch, "outputs/%s", layout[i].name);
        if (!name ||
            !hdf5_write_array(scratch->error, file, name, MR_FLOAT32,
                              shape_with_first((int64_t)examples.count, layout[i].shape), gathered[i].bytes))
            break;
    }
    if (file && !scratch->error->code)
        hdf5_write_strings(scratch->error, file, "examples", NULL, examples.items, examples.count);
    if (file)
        hdf5_save(scratch->error, file, path);
}

mr_status mr_predictions_write(mr_predictions *predictions, const char *path)
{
    if (!object_ready(predictions))
        return object_status(predictions);
    arena scratch = {.error = predictions->base.memory.error};
    if (!path ||
        !(file_has_suffix(path, ".csv") || file_has_suffix(path, ".h5") || file_has_suffix(path, ".hdf5")))
        error_set(scratch.error, MR_INVALID_ARGUMENT,
                  "%s: end the name with .csv for a table, or with .h5 for HDF5", path ? path : "");
    else if (!ranks_is_first(predictions->base.context))
        while (mr_predictions_next(predictions))
            continue;
    else if (dataset_check_output(predictions->dataset, path) &&
             output_check(scratch.error, path, FILE_OF_PREDICTIONS))
        (file_has_suffix(path, ".csv") ? write_table : write_arrays)(predictions, path, &scratch);
    arena_free(&scratch);
    estimator_conclude(predictions->estimator);
    return object_status(predictions);
}
