/* The preprocessing that timm or transformers gives an image model. Keys that they do not read are ignored.
 */
#include "formats/hub/image_input.h"

#include "core/base/text/json.h"
#include "core/base/text/text.h"
#include "formats/hub/architectures/config.h"

#include <math.h>
#include <string.h>

enum {
    LONGEST_SIDE = 1 << 14,
    WARPED_FROM = 384, /* the size from which ConvNeXt's processor stretches instead of cropping */
    PILLOW_BILINEAR = 2,
    PILLOW_BICUBIC = 3,
    PILLOW_HAMMING = 5, /* the last */
};

/* By Pillow's numbers. */
static const struct {
    const char *in_timm, *interpolation;
} filters[] = {
    {"nearest", "nearest"}, {"lanczos", "lanczos3"}, {"bilinear", "bilinear"},
    {"bicubic", "bicubic"}, {"box", "area"},         {"hamming", "hamming"},
};

typedef struct extent {
    int height, width;
    bool is_shorter_side; /* both are, and the image keeps its proportions */
} extent;

typedef struct recipe {
    const char *convention;
    int channels;
    extent size; /* of the result; zero if images keep theirs */
    bool resizes;
    size_t filter;
    double crop_share;
    double mean[3], deviation[3]; /* in levels from 0 to 255 */
} recipe;

static void refuse(configuration from, const char *key, const char *reason)
{
    arena scratch = {.error = from.error};
    const json_t *value = config_value(from, key);
    const char *spelled =
        value ? json_text(&scratch, value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15)) : "missing";
    if (spelled)
        error_set(from.error, MR_UNSUPPORTED, "%s is %.80s, but %s", key, spelled, reason);
    arena_free(&scratch);
}

static double number(configuration from, const char *key, double fallback, double least, double most)
{
    const json_t *value = config_value(from, key);
    if (json_is_number(value) && json_number_value(value) >= least && json_number_value(value) <= most)
        return json_number_value(value);
    char reason[64];
    snprintf(reason, sizeof reason, "it must be a number from %g to %g", least, most);
    if (value)
        refuse(from, key, reason);
    return fallback;
}

static double crop_share(configuration from)
{
    return number(from, "crop_pct", 0.875, 0.1, 10);
}

/* 0 for anything that is not a side's length. */
static int side(const json_t *value)
{
    json_int_t length = json_integer_value(value);
    return length > 0 && length <= LONGEST_SIDE ? (int)length : 0;
}

/* Reads one number for each channel, or one for all, and multiplies them by a `unit`. */
static void read_levels(configuration from, const char *key, int channels, double unit, double *levels)
{
    const json_t *value = config_value(from, key);
    size_t count = json_is_array(value) ? json_array_size(value) : 1;
    for (size_t c = 0; c < (size_t)channels; c++) {
        const json_t *item = json_is_array(value) ? json_array_get(value, count > 1 ? c : 0) : value;
        levels[c] = (value ? json_number_value(item) : levels[c]) * unit;
        if (value &&
            (!json_is_number(item) || (count != 1 && count != (size_t)channels) || !isfinite(levels[c])))
            refuse(from, key, "it must have a number for each channel");
    }
}

static void read_normalization(configuration from, const char *mean, const char *deviation, double unit,
                               recipe *out)
{
    read_levels(from, mean, out->channels, unit, out->mean);
    read_levels(from, deviation, out->channels, unit, out->deviation);
    for (int c = 0; c < out->channels; c++)
        if (out->deviation[c] <= 0)
            refuse(from, deviation, "a deviation must be positive");
}

static json_t *level_list(const double *levels, int channels)
{
    return channels == 1 ? json_pack("[f]", levels[0]) : json_pack("[fff]", levels[0], levels[1], levels[2]);
}

static json_t *size_step(const recipe *how)
{
    if (!how->resizes)
        return json_pack("{ss si si}", "stage", "crop", "height", how->size.height, "width", how->size.width);
    return json_pack("{ss si si ss ss sb ss sf}", "stage", "resize", "height", how->size.height, "width",
                     how->size.width, "interpolation", filters[how->filter].interpolation, "fit",
                     how->size.is_shorter_side ? "crop" : "stretch", "antialias", true, "convention",
                     how->convention, "crop_share", how->crop_share);
}

static const char *write_steps(arena *memory, const recipe *how, mr_shape *shape)
{
    if (memory->error->code)
        return NULL;
    json_t *steps = json_pack("[{ss si}]", "stage", "decode_image", "channels", how->channels);
    if (how->size.height)
        steps = json_appended(steps, size_step(how));
    steps = json_appended(steps, json_pack("{ss so so}", "stage", "normalize", "mean",
                                           level_list(how->mean, how->channels), "deviation",
                                           level_list(how->deviation, how->channels)));
    json_t *whole = json_pack("{si so}", "version", 1, "steps", steps);
    const char *spelled = json_text(memory, whole, JSON_COMPACT);
    json_decref(whole);
    *shape = how->size.height ? MR_SHAPE(how->size.height, how->size.width, how->channels)
                              : MR_SHAPE(MR_UNKNOWN, MR_UNKNOWN, how->channels);
    return spelled;
}

static void read_timm_size(configuration from, recipe *out)
{
    const json_t *size = config_value(from, "input_size");
    if (!size)
        return;
    out->channels = side(json_array_get(size, 0)) == 1 ? 1 : 3;
    out->size = (extent){.height = side(json_array_get(size, 1)), .width = side(json_array_get(size, 2))};
    if (json_array_size(size) != 3 || side(json_array_get(size, 0)) != out->channels || !out->size.height ||
        !out->size.width)
        refuse(from, "input_size", "it must be 1 or 3 channels, a height and a width");
}

static size_t timm_filter(configuration from)
{
    const json_t *name = config_value(from, "interpolation");
    for (size_t i = 0; i < COUNT_OF(filters); i++)
        if (text_equal(json_string_value(name), filters[i].in_timm))
            return i;
    if (name)
        refuse(from, "interpolation", "it must be nearest, bilinear, bicubic, lanczos, box or hamming");
    return PILLOW_BICUBIC;
}

const char *image_input_of_timm(arena *memory, const json_t *pretrained_cfg, mr_shape *shape)
{
    configuration from = {pretrained_cfg, memory->error};
    recipe how = {"timm",
                  3,
                  {.height = 224, .width = 224},
                  .resizes = true,
                  .filter = timm_filter(from),
                  .crop_share = crop_share(from),
                  .mean = {0.485, 0.456, 0.406},
                  .deviation = {0.229, 0.224, 0.225}};
    read_timm_size(from, &how);
    const json_t *mode = config_value(from, "crop_mode");
    how.size.is_shorter_side = !mode || text_equal(json_string_value(mode), "center");
    if (!how.size.is_shorter_side && !text_equal(json_string_value(mode), "squash"))
        refuse(from, "crop_mode", "only center and squash are supported");
    if (how.size.is_shorter_side &&
        floor(how.size.height / how.crop_share) != floor(how.size.width / how.crop_share))
        how.filter = PILLOW_BILINEAR; /* timm does not pass its interpolation on for such a size */
    read_normalization(from, "mean", "std", 255, &how);
    return write_steps(memory, &how, shape);
}

/* A class of transformers, with its defaults. */
typedef struct processor {
    const char *name, *model_type;
    extent size;
    size_t filter;
    int crop_size; /* 0 if it does not crop unless told to */
    bool has_crop_pct;
} processor;

static const processor processors[] = {
    {"ConvNext", "resnet", {384, 384, true}, PILLOW_BICUBIC, .has_crop_pct = true},
    {"ViT", "vit", {224, 224, false}, .filter = PILLOW_BILINEAR},
    {"DeiT", "deit", {256, 256, false}, PILLOW_BICUBIC, .crop_size = 224},
};

static bool is_called(const processor *kind, const char *class_name)
{
    return class_name && strncmp(class_name, kind->name, strlen(kind->name)) == 0 &&
           text_is_among(class_name + strlen(kind->name), MR_NAMES("ImageProcessor", "ImageProcessorFast",
                                                                   "ImageProcessorPil", "FeatureExtractor"));
}

static const processor *find_processor(configuration from, const char *model_type)
{
    const char *key =
        !config_value(from, "image_processor_type") && config_value(from, "feature_extractor_type")
            ? "feature_extractor_type"
            : "image_processor_type";
    const json_t *name = config_value(from, key);
    for (const processor *kind = processors; kind < processors + COUNT_OF(processors); kind++)
        if (name ? is_called(kind, json_string_value(name)) : text_equal(kind->model_type, model_type))
            return kind;
    refuse(from, key, "only the image processors of ConvNext, ViT and DeiT are supported");
    return NULL;
}

static size_t count_given(const json_t *members)
{
    size_t count = 0;
    const char *key;
    const json_t *value;
    json_object_foreach ((json_t *)members, key, value)
        count += !json_is_null(value);
    return count;
}

static extent read_extent(configuration from, const char *key, extent fallback, bool is_number_a_square)
{
    const json_t *value = config_value(from, key);
    int shorter = side(json_object_get(value, "shortest_edge"));
    extent given = {side(value), side(value), !is_number_a_square};
    if (json_array_size(value) == 2)
        given = (extent){side(json_array_get(value, 0)), side(json_array_get(value, 1)), false};
    else if (count_given(value) == 2)
        given =
            (extent){side(json_object_get(value, "height")), side(json_object_get(value, "width")), false};
    else if (count_given(value) == 1)
        given = (extent){shorter, shorter, true};
    if (given.height && given.width)
        return given;
    if (value)
        refuse(from, key, "only a number, a height and a width, or a shortest_edge alone is supported");
    return fallback;
}

/* Joins a crop to the resize before it, as the share which gives that resize's size back. */
static void add_crop(configuration from, extent kept, recipe *out)
{
    extent whole = out->size;
    out->size = (extent){kept.height, kept.width, whole.is_shorter_side};
    if (!out->resizes)
        return;
    out->crop_share = (double)kept.height / whole.height;
    if (floor(kept.height / out->crop_share) < whole.height ||
        floor(kept.width / out->crop_share) < whole.width)
        out->crop_share = nextafter(out->crop_share, 0);
    if (floor(kept.width / out->crop_share) != whole.width)
        refuse(from, "crop_size", "only a crop with the proportions of size is supported");
}

static void read_center_crop(configuration from, const processor *kind, recipe *out)
{
    bool has_size = !out->resizes || !out->size.is_shorter_side || kind->has_crop_pct;
    if (!config_flag(from, "do_center_crop", kind->crop_size)) {
        if (!has_size)
            refuse(from, "size", "without do_center_crop that leaves each image its own shape");
        return;
    }
    extent kept = read_extent(from, "crop_size", (extent){kind->crop_size, kind->crop_size, false}, true);
    if (!kept.height || kept.is_shorter_side)
        refuse(from, "crop_size", "do_center_crop needs a height and a width");
    else if (!kind->has_crop_pct || !out->resizes)
        add_crop(from, kept, out);
    else if (kept.height != out->size.height || kept.width != out->size.width)
        refuse(from, "crop_size", "a second crop after that of crop_pct is not supported");
}

static void read_geometry(configuration from, const processor *kind, recipe *out)
{
    out->resizes = config_flag(from, "do_resize", true);
    if (out->resizes) {
        out->size = read_extent(from, "size", kind->size,
                                config_flag(from, "default_to_square", !kind->has_crop_pct));
        out->filter = (size_t)number(from, "resample", (double)kind->filter, 0, PILLOW_HAMMING);
    }
    if (out->resizes && kind->has_crop_pct) {
        if (!out->size.is_shorter_side)
            refuse(from, "size", "this processor needs a shortest_edge");
        out->size.is_shorter_side = out->size.height < WARPED_FROM;
        out->crop_share = out->size.is_shorter_side ? crop_share(from) : 1;
    }
    read_center_crop(from, kind, out);
    if (!kind->has_crop_pct && config_flag(from, "do_pad", false))
        refuse(from, "do_pad", "padding is not supported");
}

static void read_values(configuration from, recipe *out)
{
    double unit =
        config_flag(from, "do_rescale", true) ? 1 / number(from, "rescale_factor", 1.0 / 255, 1e-9, 1e9) : 1;
    bool normalizes = config_flag(from, "do_normalize", true);
    for (int c = 0; c < out->channels; c++) {
        out->mean[c] = normalizes ? 0.5 : 0;
        out->deviation[c] = normalizes ? 0.5 : unit;
    }
    if (normalizes)
        read_normalization(from, "image_mean", "image_std", unit, out);
}

const char *image_input_of_processor(arena *memory, const json_t *preprocessor_config, const char *model_type,
                                     mr_shape *shape)
{
    configuration from = {preprocessor_config, memory->error};
    const processor *kind = find_processor(from, model_type);
    if (!kind)
        return NULL;
    bool is_grey =
        json_array_size(config_value(from, "image_mean")) == 1 && !config_flag(from, "do_convert_rgb", false);
    recipe how = {"transformers", is_grey ? 1 : 3, .crop_share = 1};
    read_geometry(from, kind, &how);
    read_values(from, &how);
    return write_steps(memory, &how, shape);
}
