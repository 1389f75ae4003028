/* Writing a stream of predictions as a table or as HDF5. */
#include "estimator/predictions.h"

#include "core/context/ranks.h"
#include "core/storage/csv.h"
#include "core/storage/output/check.h"
#include "data/engine/files.h"

#include <inttypes.h>
#include <math.h>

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
    text_append(line, "example%s%s", first->id ? ",id" : "", stream->has_classes ? ",class,score" : "");
    for (size_t rank = 2; rank <= predictions_top_count(stream); rank++)
        text_append(line, ",class_%zu,score_%zu", rank, rank);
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

static void append_class(text *line, mr_ranked_class ranked)
{
    text_append(line, ",");
    if (ranked.name)
        csv_append_text(line, ranked.name);
    else if (ranked.index >= 0)
        text_append(line, "%" PRId64, ranked.index);
    text_append(line, ranked.index >= 0 ? ",%.9g" : ",", ranked.score);
}

/* An example with a NaN has the class -1 at every rank. */
static mr_ranked_class ranked_at(const mr_prediction *row, size_t rank)
{
    if (rank == 0)
        return (mr_ranked_class){row->class_index, row->class_name, row->class_index < 0 ? NAN : row->score};
    return rank < row->top_count ? row->top[rank] : (mr_ranked_class){-1, NULL, NAN};
}

/* A whole quantity keeps its point, by which a later run tells this file from a table of labels. */
static void append_value(text *line, float value, bool is_quantity)
{
    bool is_whole = value == truncf(value) && fabsf(value) < 1e9F;
    text_append(line, is_quantity && is_whole ? ",%.1f" : ",%.9g", value);
}

static void append_row(text *line, const mr_predictions *stream, bool has_ids)
{
    const mr_prediction *row = &stream->current;
    csv_append_text(line, row->origin);
    if (has_ids) {
        text_append(line, ",");
        csv_append_text(line, row->id);
    }
    for (size_t rank = 0; stream->has_classes && (rank == 0 || rank < predictions_top_count(stream)); rank++)
        append_class(line, ranked_at(row, rank));
    for (size_t i = 0; i < row->output_count; i++)
        for (int64_t j = 0; j < mr_shape_size(row->outputs[i].shape); j++)
            append_value(line, ((const float *)row->outputs[i].data)[j],
                         !stream->has_classes && !stream->are_integers[i]);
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
    bool has_ids = row->id;
    append_header(&line, stream);
    for (; row && check_shapes(scratch->error, row, layout); row = mr_predictions_next(stream)) {
        append_row(&line, stream, has_ids);
        file_writer_append(&writer, line.bytes, line.length);
        line.length = 0;
    }
    if (scratch->error->code)
        file_writer_abandon(&writer);
    else
        file_writer_commit(&writer);
}

/* All the examples so far, by column. */
typedef struct gathering {
    arena *memory;
    const mr_array *layout;
    size_t output_count, top_count;
    text *outputs;
    text top_classes, top_scores;
    name_list examples, ids;
    bool has_ids;
} gathering;

static void gather_row(gathering *all, const mr_prediction *row)
{
    (void)LIST_PUSH(all->memory, &all->examples, arena_string(all->memory, row->origin));
    if (all->has_ids)
        (void)LIST_PUSH(all->memory, &all->ids, arena_string(all->memory, row->id ? row->id : ""));
    for (size_t i = 0; i < all->output_count; i++) {
        all->outputs[i].memory = all->memory;
        text_append_bytes(&all->outputs[i], row->outputs[i].data,
                          (size_t)mr_shape_size(all->layout[i].shape) * sizeof(float));
    }
    for (size_t rank = 0; rank < all->top_count; rank++) {
        mr_ranked_class ranked = ranked_at(row, rank);
        text_append_bytes(&all->top_classes, &ranked.index, sizeof ranked.index);
        text_append_bytes(&all->top_scores, &ranked.score, sizeof ranked.score);
    }
}

static bool write_gathered(hdf5_file *file, const gathering *all)
{
    error_state *error = all->memory->error;
    int64_t rows = (int64_t)all->examples.count;
    for (size_t i = 0; i < all->output_count; i++) {
        const char *name = arena_format(all->memory, "outputs/%s", all->layout[i].name);
        if (!name || !hdf5_write_array(error, file, name, MR_FLOAT32,
                                       shape_with_first(rows, all->layout[i].shape), all->outputs[i].bytes))
            return false;
    }
    mr_shape top = MR_SHAPE(rows, (int64_t)all->top_count);
    if (all->top_count &&
        !(hdf5_write_array(error, file, "top/classes", MR_INT64, top, all->top_classes.bytes) &&
          hdf5_write_array(error, file, "top/scores", MR_FLOAT32, top, all->top_scores.bytes)))
        return false;
    return hdf5_write_strings(error, file, "examples", NULL, all->examples.items, all->examples.count) &&
           (!all->has_ids || hdf5_write_strings(error, file, "ids", NULL, all->ids.items, all->ids.count));
}

static void write_arrays(mr_predictions *stream, const char *path, arena *scratch)
{
    const mr_prediction *row = mr_predictions_next(stream);
    const mr_array *layout = copy_layout(scratch, row);
    text *outputs = layout ? arena_allocate(scratch, row->output_count, sizeof *outputs) : NULL;
    if (!outputs)
        return;
    gathering all = {scratch,
                     layout,
                     row->output_count,
                     predictions_top_count(stream),
                     outputs,
                     .top_classes.memory = scratch,
                     .top_scores.memory = scratch,
                     .has_ids = row->id};
    for (; row && check_shapes(scratch->error, row, layout); row = mr_predictions_next(stream))
        gather_row(&all, row);
    hdf5_file *file = scratch->error->code ? NULL : hdf5_create(scratch->error, path, 0);
    if (!file)
        return;
    write_gathered(file, &all);
    hdf5_save(scratch->error, file, path);
}

mr_status mr_predictions_write(mr_predictions *predictions, const char *path)
{
    if (!object_ready(predictions))
        return object_status(predictions);
    arena scratch = {.error = predictions->base.memory.error};
    bool is_file = path && (file_has_suffix(path, ".csv") || file_has_suffix(path, ".h5") ||
                            file_has_suffix(path, ".hdf5"));
    if (!path || !(is_file || file_has_suffix(path, "/") || file_is_folder(path)))
        error_set(
            scratch.error, MR_INVALID_ARGUMENT,
            "%s: end the name with .csv for a table, with .h5 for HDF5, or with / for a folder of masks",
            path ? path : "");
    else if (!ranks_is_first(predictions->base.context))
        while (mr_predictions_next(predictions))
            continue;
    else if (!is_file)
        predictions_write_masks(predictions, path, &scratch);
    else if (dataset_check_output(predictions->dataset, path) &&
             output_check(scratch.error, path, FILE_OF_PREDICTIONS))
        (file_has_suffix(path, ".csv") ? write_table : write_arrays)(predictions, path, &scratch);
    arena_free(&scratch);
    estimator_conclude(predictions->estimator);
    return object_status(predictions);
}
