/* Writing a stream of predictions as a mask for each image, at that image's own size. */
#include "estimator/predictions.h"

#include "data/codecs/codec.h"
#include "data/engine/names.h"
#include "data/images/geometry.h"
#include "data/masks/source.h"
#include "data/sources/files.h"
#include "data/transforms/partners.h"
#include "data/writers/mask_png.h"
#include "data/writers/place.h"

#include <libgen.h>
#include <string.h>

typedef struct mask_writer {
    mr_predictions *stream;
    const char *folder;
    const char *top; /* the folder of the images, or NULL if they were listed */
    arena *memory;
    mask_legend legend;
    name_index written;
    name_list images; /* that each of those was written for */
    mr_element work;  /* memory for one image */
    bool has_cropped;
} mask_writer;

/* The scores of one image. */
typedef struct score_map {
    const float *values;
    int64_t sizes[2], channels;
    float threshold; /* for a single channel */
} score_map;

/* The two rows or columns of scores that a row or column of the image lies between. */
typedef struct neighbours {
    int64_t before, after;
    float share; /* of the second */
    bool is_seen;
} neighbours;

static neighbours *find_neighbours(mr_element *work, const axis_course *axis, int64_t pixels, int64_t scores)
{
    neighbours *all = element_take(work, (size_t)pixels, sizeof *all);
    for (int64_t i = 0; all && i < pixels; i++) {
        double centre = (double)i + 0.5;
        double place = (centre * axis->scale + axis->offset) * (double)scores / (double)axis->size - 0.5;
        place = fmin(fmax(place, 0), (double)(scores - 1));
        all[i] = (neighbours){(int64_t)place, (int64_t)ceil(place), (float)(place - floor(place)),
                              centre >= axis->first && centre < axis->end};
    }
    return all;
}

static float blend(float first, float second, float share)
{
    return share > 0 ? first * (1 - share) + second * share : first;
}

static int64_t class_at(const score_map *map, neighbours down, neighbours across)
{
    const float *upper = map->values + down.before * map->sizes[1] * map->channels;
    const float *lower = map->values + down.after * map->sizes[1] * map->channels;
    int64_t left = across.before * map->channels, right = across.after * map->channels;
    int64_t best = 0;
    float highest = -INFINITY;
    for (int64_t c = 0; c < map->channels; c++) {
        float score = blend(blend(upper[left + c], upper[right + c], across.share),
                            blend(lower[left + c], lower[right + c], across.share), down.share);
        best = score > highest ? c : best;
        highest = score > highest ? score : highest;
    }
    return map->channels == 1 ? highest >= map->threshold : best;
}

/* What a crop has left out is marked as ignored, where the legend has a value for that. */
static mask_value unseen_value(const mask_legend *legend)
{
    return !legend_has_colors(legend) && legend_find(legend, MASK_WHITE) < 0 ? MASK_WHITE
                                                                             : legend->values.items[0];
}

static bool draw_mask(mask_writer *self, const score_map *map, mask_file *mask)
{
    axis_course axes[2];
    if (!geometry_trace(self->stream->dataset, mask->height, mask->width, axes))
        return false;
    const neighbours *rows = find_neighbours(&self->work, &axes[0], mask->height, map->sizes[0]);
    const neighbours *columns = find_neighbours(&self->work, &axes[1], mask->width, map->sizes[1]);
    mask->values = element_take(&self->work, (size_t)(mask->height * mask->width), sizeof *mask->values);
    if (!rows || !columns || !mask->values)
        return false;
    mask_value unseen = unseen_value(&self->legend);
    for (int64_t y = 0, i = 0; y < mask->height; y++) {
        for (int64_t x = 0; x < mask->width; x++, i++) {
            bool is_seen = rows[y].is_seen && columns[x].is_seen;
            mask->values[i] =
                is_seen ? self->legend.values.items[class_at(map, rows[y], columns[x])] : unseen;
            self->has_cropped |= !is_seen;
        }
    }
    return true;
}

/* A model that remembers no masks gives its classes' numbers, or black and white for a single score. */
static bool fit_legend(mask_writer *self, int64_t channels)
{
    mask_legend *legend = &self->legend;
    int64_t classes = channels == 1 ? 2 : channels;
    size_t known = legend->values.count;
    if ((int64_t)known >= classes)
        return true;
    if (known && legend->values.items[known - 1] != known - 1)
        return FAIL(self->memory->error, MR_BAD_DATA,
                    "the model has %" PRId64
                    " classes, but its masks had only the values %s; write an .h5 file",
                    classes, legend_text(self->memory, legend));
    if (!legend_count_up(self->memory, legend, classes))
        return false;
    if (channels == 1)
        legend->values.items[1] = MASK_WHITE;
    return true;
}

static bool read_scores(mask_writer *self, const mr_prediction *row, score_map *map)
{
    mr_shape shape = row->outputs[0].shape;
    output_kind kind = self->stream->kind;
    *map = (score_map){row->outputs[0].data,
                       {shape.dims[0], shape.dims[1]},
                       shape.rank == 3 ? shape.dims[2] : 1,
                       output_kind_is_signed(kind) ? 0 : 0.5F};
    if (shape.rank < 2 || shape.rank > 3 || mr_shape_size(shape) < 1 || kind == OUTPUT_QUANTITY ||
        (map->channels == 1 && kind == OUTPUT_UNKNOWN))
        return FAIL(self->memory->error, MR_INVALID_ARGUMENT,
                    "%s: a folder is for masks, but the model's output of %s gives no class for each pixel; "
                    "write a .csv or .h5 file",
                    self->folder, shape_text(shape).text);
    if (!floats_are_finite(map->values, shape))
        return FAIL(self->memory->error, MR_BAD_DATA, "%s: its scores are not finite, so it gets no mask",
                    row->origin);
    return fit_legend(self, map->channels);
}

static bool measure_image(mr_element *work, const char *path, mask_file *mask)
{
    size_t size;
    decoded image = {.samples = SAMPLES_COLORS};
    const char *bytes = files_read(work, path, &size);
    if (!bytes || !codec_decode(work, (const uint8_t *)bytes, size, &image))
        return false;
    *mask = (mask_file){.height = image.height, .width = image.width};
    return true;
}

/* An image keeps its place within its folder. */
static const char *path_of_mask(const mask_writer *self, const char *image)
{
    const char *slash = strrchr(image, '/');
    const char *file = slash ? slash + 1 : image;
    size_t length = self->top ? strlen(self->top) : 0;
    const char *name = length && strncmp(image, self->top, length) == 0 ? image + length : file;
    const char *dot = strrchr(file, '.');
    return arena_format(self->memory, "%s%.*s.png", self->folder, (int)(dot ? dot - name : (int)strlen(name)),
                        name);
}

static bool claim_path(mask_writer *self, const char *path, const char *image)
{
    int64_t earlier = name_index_find(&self->written, path, strlen(path));
    if (earlier >= 0)
        return text_equal(self->images.items[earlier], image) ||
               FAIL(self->memory->error, MR_BAD_DATA,
                    "%s: this would be the mask of both %s and %s; rename one", path,
                    self->images.items[earlier], image);
    if (file_is_same(path, image))
        return FAIL(self->memory->error, MR_INVALID_ARGUMENT,
                    "%s: this would replace the input %s; choose another folder", path, image);
    char *copy = arena_string(self->memory, path);
    return copy && name_index_append(&self->written, path, strlen(path)) &&
           LIST_PUSH(self->memory, &self->images, arena_string(self->memory, image)) &&
           dataset_check_place(self->stream->dataset, path, "a mask") &&
           folder_create(self->memory->error, dirname(copy));
}

static bool write_mask(mask_writer *self, const mr_prediction *row)
{
    score_map map;
    mask_file mask;
    element_reset(&self->work);
    const char *path = path_of_mask(self, row->origin);
    return path && read_scores(self, row, &map) && measure_image(&self->work, row->origin, &mask) &&
           draw_mask(self, &map, &mask) && claim_path(self, path, row->origin) &&
           mask_png_write(self->memory->error, path, &self->legend, &mask);
}

static const char *with_slash(arena *memory, const char *folder)
{
    return arena_format(memory, "%s%s", folder, file_has_suffix(folder, "/") ? "" : "/");
}

void predictions_write_masks(mr_predictions *stream, const char *folder, arena *memory)
{
    const mr_dataset *source = dataset_first_source(stream->dataset);
    bool is_folder = masks_folder(source) || source_is_folder(source);
    mask_writer self = {
        stream, with_slash(memory, folder), is_folder ? with_slash(memory, source->name) : NULL,
        memory, .written.memory = memory,   .work.error = memory->error};
    if (!masks_folder(source) && !files_are_images(source))
        error_set(
            memory->error, MR_INVALID_ARGUMENT,
            "%s: a folder is for masks, which are named after image files, and %s has none; write a .csv "
            "or .h5 file",
            folder, source->name);
    bool going = !memory->error->code &&
                 legend_recall(memory, stream->estimator->model->signature.preprocessing, &self.legend);
    for (const mr_prediction *row; going && (row = mr_predictions_next(stream));)
        going = write_mask(&self, row);
    const char *unseen =
        going && self.has_cropped ? mask_value_text(memory, unseen_value(&self.legend)) : NULL;
    if (unseen)
        mr_log(stream->base.context, MR_LOG_WARNING,
               "%s: the model saw only the middle of some images, and the rest of their masks is %s", folder,
               unseen);
    scratch_free(&self.work.memory);
}
