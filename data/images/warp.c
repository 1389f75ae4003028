/* The random warp: rotation, shift, zoom and shear as one affine map. */
#include "data/images/masks.h"

#include <string.h>

/* From an output pixel (y, x) to where it is read: `[0] * y + [1] * x + [2]`. */
typedef struct affine {
    double row[3], column[3];
} affine;

typedef struct canvas {
    const char *pixels;
    int64_t height, width;
    size_t pixel_bytes;
    const char *outside; /* the pixel beyond the edges, or NULL for their reflection */
} canvas;

static affine draw_affine(const mr_dataset_random_warp_options *options, random_stream *draws, double height,
                          double width)
{
    double angle = random_signed(draws) * options->rotation * M_PI / 180;
    double slant = tan(random_signed(draws) * options->shear * M_PI / 180);
    double zoom = 1 + random_signed(draws) * options->zoom;
    double down = random_signed(draws) * options->shift * height;
    double right = random_signed(draws) * options->shift * width;
    double cosine = zoom * cos(angle);
    double sine = zoom * sin(angle);
    affine map = {{cosine + sine * slant, sine, 0}, {cosine * slant - sine, cosine, 0}};
    double centre_y = (height - 1) / 2;
    double centre_x = (width - 1) / 2;
    map.row[2] = centre_y + down - map.row[0] * centre_y - map.row[1] * centre_x;
    map.column[2] = centre_x + right - map.column[0] * centre_y - map.column[1] * centre_x;
    return map;
}

static int64_t reflect(int64_t place, int64_t size)
{
    place = (place < 0 ? -1 - place : place) % (2 * size);
    return place < size ? place : 2 * size - 1 - place;
}

static inline const void *pixel_at(const canvas *from, int64_t y, int64_t x)
{
    if (y < 0 || y >= from->height || x < 0 || x >= from->width) {
        if (from->outside)
            return from->outside;
        y = reflect(y, from->height);
        x = reflect(x, from->width);
    }
    return from->pixels + (size_t)(y * from->width + x) * from->pixel_bytes;
}

/* The baseline instruction set has no floor of its own. */
static inline int64_t whole_below(double place)
{
    int64_t whole = (int64_t)place;
    return whole - ((double)whole > place);
}

static inline void blend_pixel(const canvas *from, double y, double x, float *to)
{
    int64_t top = whole_below(y);
    int64_t left = whole_below(x);
    float down = (float)(y - (double)top);
    float right = (float)(x - (double)left);
    const float *corners[] = {pixel_at(from, top, left), pixel_at(from, top, left + 1),
                              pixel_at(from, top + 1, left), pixel_at(from, top + 1, left + 1)};
    for (size_t c = 0; c < from->pixel_bytes / sizeof(float); c++) {
        float upper = corners[0][c] + (corners[1][c] - corners[0][c]) * right;
        float lower = corners[2][c] + (corners[3][c] - corners[2][c]) * right;
        to[c] = upper + (lower - upper) * down;
    }
}

static bool warp_one(const invocation *self, mr_element *element, const movement *what)
{
    (void)self;
    const mr_dataset_random_warp_options *options = what->options;
    const mr_array *image = what->array;
    bool blends = what->blends;
    mr_dtype dtype = what->keeps_type ? image->dtype : MR_FLOAT32;
    size_t channels = (size_t)image_channels(image);
    canvas from = {image->data, image->shape.dims[0], image->shape.dims[1], channels * dtype_size(dtype),
                   NULL};
    if (dtype != image->dtype)
        from.pixels = (const char *)element_floats(element, image);
    char *outside = element_take(element, 1, from.pixel_bytes);
    char *to = from.pixels && outside ? element_add(element, image->name, dtype, image->shape) : NULL;
    if (!to)
        return false;
    values_fill(outside, dtype, channels, what->is_mask ? 0 : options->fill.value);
    from.outside = options->fill.set ? outside : NULL;
    affine map = draw_affine(options, &element->random, (double)from.height, (double)from.width);
    for (int64_t row = 0; row < from.height; row++) {
        for (int64_t column = 0; column < from.width; column++, to += from.pixel_bytes) {
            double y = map.row[0] * (double)row + map.row[1] * (double)column + map.row[2];
            double x = map.column[0] * (double)row + map.column[1] * (double)column + map.column[2];
            if (!blends)
                memcpy(to, pixel_at(&from, whole_below(y + 0.5), whole_below(x + 0.5)), from.pixel_bytes);
            else
                blend_pixel(&from, y, x, (float *)to);
        }
    }
    return true;
}

static const geometry warp = {
    {.name = "random_warp", .apply = geometry_apply}, warp_one, .resamples = true, .suits_any_scale = true};

mr_dataset *mr_dataset_random_warp_ex(const mr_dataset_random_warp_options *options)
{
    mr_dataset_random_warp_options given;
    if (!OPTIONS_READ(&given, options))
        return NULL;
    if (!(given.rotation >= 0 && given.rotation <= 180 && given.shear >= 0 && given.shear <= 80 &&
          given.shift >= 0 && given.shift <= 1 && given.zoom >= 0 && given.zoom < 1))
        return dataset_refuse(given.dataset,
                              "a warp takes a rotation from 0 to 180, a shear from 0 to 80, a shift "
                              "from 0 to 1, and a zoom from 0 to below 1");
    if (given.fill.set && !isfinite((float)given.fill.value))
        return dataset_refuse(given.dataset, "a warp's fill must be finite");
    mr_dataset *self = geometry_new(given.dataset, &warp, given.name, given.mask, &given, sizeof given);
    dataset_note(self, "%.17g %.17g %.17g %.17g %d %.17g", given.rotation, given.shear, given.shift,
                 given.zoom, given.fill.set, given.fill.value);
    geometry_randomize(self, given.seed);
    return geometry_finish(self);
}
