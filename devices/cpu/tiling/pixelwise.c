/* Tiles of convolutions, and of their gradients, that have too few filters in a group to fill a vector.
 *
 * A band of rows is transposed into a map for each channel, in which a window's cell is one offset for all
 * pixels. For that, rows are padded, images follow each other with padding between them, and a side that is
 * strided has a map for each remainder of a position by the stride: each phase. */
#include "devices/cpu/tiling/windows.h"

enum {
    BAND_VALUES = 1 << 16,
    BAND_PIXELS = 2048,
    BUNDLE_CHANNELS = 2 * MOST_LANES,
};

/* The first operand, or the images on the other side. Along an axis, position i of a map of some phase is
 * position i * step + origin + phase of the images. */
typedef struct side {
    int operand;
    int64_t channels; /* of a group */
    int64_t step[2], origin[2], phases[2];
    int64_t map_size,
        offset; /* in the tile's scratch memory, where maps are in order of phase, then channel */
} side;

typedef struct pixelwise {
    side source, target;
    int64_t size[2], margin[2]; /* of an image in the maps, and how much of that is only for the windows */
    int64_t rows, band;         /* the rows of all images, and those that are taken at once */
    int64_t bundle;             /* the groups that are transposed together */
    tap *taps;
    int64_t *first_taps; /* of each of the target's phases, and then their count */
} pixelwise;

static int64_t count_phases(const side *images)
{
    return images->phases[0] * images->phases[1];
}

static int64_t phase_size(const pixelwise *self, const side *images)
{
    return self->bundle * images->channels * images->map_size;
}

static void place_axis(pixelwise *self, const plan *owner, int axis)
{
    const window *sliding = &owner->source->attributes.window;
    bool goes_back = owner->source->op == OP_CONVOLUTION_INPUT_GRADIENT;
    int64_t length = owner->operands[self->target.operand].shape.dims[axis + 1];
    int64_t step = self->source.step[axis] = goes_back ? 1 : sliding->stride[axis];
    self->target.step[axis] = goes_back ? sliding->stride[axis] : 1;
    self->target.phases[axis] = smaller(self->target.step[axis], length);
    int64_t least = INT64_MAX;
    int64_t most = INT64_MIN;
    for (int64_t phase = 0; phase < self->target.phases[axis]; phase++) {
        reach cells = window_reach(sliding, axis, phase, goes_back);
        int64_t last = cells.source + larger(0, cells.count - 1) * cells.source_step;
        least = smaller(least, smaller(cells.source, last));
        most = larger(most, larger(cells.source, last));
    }
    self->source.origin[axis] = least;
    self->source.phases[axis] = smaller(step, most - least + 1);
    self->margin[axis] = (most - least) / step;
    self->size[axis] = divide_up(length, self->target.step[axis]) + self->margin[axis];
}

static pixelwise place_maps(const plan *owner)
{
    pixelwise self = {.target.operand = owner->source->op == OP_CONVOLUTION_KERNEL_GRADIENT ? 1 : 2};
    int64_t groups = owner->source->attributes.groups;
    self.source.channels = owner->operands[0].shape.dims[3] / groups;
    self.target.channels = owner->operands[self.target.operand].shape.dims[3] / groups;
    place_axis(&self, owner, 0);
    place_axis(&self, owner, 1);
    return self;
}

/* A product leaves lanes idle, and with groups parts of cache lines. This computes the margins too, and
 * transposes, at about the cost of six multiplications for each value. */
bool pixelwise_suits(const plan *convolution)
{
    pixelwise self = place_maps(convolution);
    const int32_t *size = convolution->source->attributes.window.size;
    double cells = (double)size[0] * size[1];
    double moved = (double)(count_phases(&self.source) * self.source.channels +
                            count_phases(&self.target) * self.target.channels);
    double cost = cells * (double)(self.source.channels * self.target.channels) + 6 * moved;
    for (int axis = 0; axis < 2; axis++)
        cost *= (double)self.size[axis] / (double)(self.size[axis] - self.margin[axis]);
    int64_t lanes = convolution->source->attributes.groups > 1 ? LINE_FLOATS : convolution->kernels->lanes;
    return convolution->operands[0].dtype == MR_FLOAT32 && self.target.channels < lanes &&
           cost < 1.25 * cells * (double)(self.source.channels * lanes);
}

/* Both matrices have a row for each channel. The copy takes vectors if its target's rows are contiguous, and
 * otherwise single values, which is faster for a few channels. */
static void transpose(const work *at, matrix pixels, matrix maps, int64_t channels, int64_t count,
                      bool to_maps)
{
    if (to_maps)
        at->kernels->copy(&maps, &pixels, channels, count, COMBINE_NONE);
    else if (channels < 4)
        at->kernels->copy(&pixels, &maps, channels, count, COMBINE_NONE);
    else
        at->kernels->copy(&(matrix){pixels.values, pixels.column_stride, 1},
                          &(matrix){maps.values, 1, maps.row_stride}, count, channels, COMBINE_NONE);
}

/* Moves some groups' channels in one row of the maps. */
static void move_row(const work *at, const side *images, range groups, int64_t row, float *maps, bool to_maps)
{
    const pixelwise *self = at->plan->details;
    const int64_t *dims = at->plan->operands[images->operand].shape.dims;
    int64_t channels = range_size(groups) * images->channels;
    int64_t image = row / self->size[0];
    for (int64_t i = 0; i < images->phases[0]; i++)
        for (int64_t j = 0; j < images->phases[1]; j++, maps += phase_size(self, images)) {
            int64_t y = row % self->size[0] * images->step[0] + images->origin[0] + i;
            int64_t x = images->origin[1] + j;
            int64_t first = divide_up(larger(0, -x), images->step[1]);
            int64_t count =
                smaller(self->size[1], divide_up(larger(0, dims[2] - x), images->step[1])) - first;
            if (y >= 0 && y < dims[1] && count > 0) {
                int64_t pixel = (image * dims[1] + y) * dims[2] + x + first * images->step[1];
                float *values =
                    work_floats(at, images->operand) + pixel * dims[3] + groups.first * images->channels;
                transpose(at, (matrix){values, 1, images->step[1] * dims[3]},
                          (matrix){maps + first, images->map_size, 1}, channels, count, to_maps);
            } else if (to_maps) {
                work_clear(at, (matrix){maps, images->map_size, 1}, channels, self->size[1]);
            }
        }
}

static void move_rows(const work *at, const side *images, range groups, range rows, bool to_maps)
{
    const pixelwise *self = at->plan->details;
    for (int64_t row = rows.first; row < rows.end; row++)
        move_row(at, images, groups, row, at->own + images->offset + (row - rows.first) * self->size[1],
                 to_maps);
}

static map_product product_of(const work *at, int64_t group, int64_t phase, range band)
{
    const pixelwise *self = at->plan->details;
    const side *target = &self->target;
    return (map_product){
        .source = at->own + group % self->bundle * self->source.channels * self->source.map_size,
        .target = at->own + target->offset + phase * phase_size(self, target) +
                  group % self->bundle * target->channels * target->map_size,
        .taps = self->taps + self->first_taps[phase],
        .depth = self->first_taps[phase + 1] - self->first_taps[phase],
        .filters = target->channels,
        .pixels = range_size(band) * self->size[1],
        .target_stride = target->map_size,
        .ahead = at->ahead,
    };
}

static float *packed_weights(const work *at, int64_t group, int64_t first_tap)
{
    const pixelwise *self = at->plan->details;
    int64_t taps = self->first_taps[count_phases(&self->target)];
    return at->shared + (group * taps + first_tap) * self->target.channels;
}

static void pack_tile(const work *at, int64_t tile)
{
    const pixelwise *self = at->plan->details;
    const int64_t *kernel = at->plan->operands[1].shape.dims;
    int64_t groups = at->plan->source->attributes.groups;
    int64_t stride = at->plan->source->op == OP_CONVOLUTION ? 1 : kernel[3];
    range mine = tile_range(groups, at->plan->before.tiles, tile);
    for (int64_t group = mine.first; group < mine.end; group++) {
        const float *weights = work_floats(at, 1) + group * (kernel[3] / groups);
        float *to = packed_weights(at, group, 0);
        for (int64_t k = 0; k < self->first_taps[count_phases(&self->target)]; k++)
            for (int64_t i = 0; i < self->target.channels; i++)
                *to++ = weights[self->taps[k].weight + i * stride];
    }
}

static void convolve_band(const work *at, range groups, range band)
{
    const pixelwise *self = at->plan->details;
    for (int64_t group = groups.first; group < groups.end; group++)
        for (int64_t phase = 0; phase < count_phases(&self->target); phase++) {
            map_product product = product_of(at, group, phase, band);
            product.weights = packed_weights(at, group, self->first_taps[phase]);
            at->kernels->convolve_maps(&product);
        }
    move_rows(at, &self->target, groups, band, false);
}

static void correlate_band(const work *at, range groups, range band, float *sums, bool accumulates)
{
    const pixelwise *self = at->plan->details;
    move_rows(at, &self->target, groups, band, true);
    for (int64_t group = groups.first; group < groups.end; group++) {
        map_product product = product_of(at, group, 0, band);
        work_clear(at, (matrix){product.target + product.pixels, product.target_stride, 1}, product.filters,
                   MOST_LANES);
        product.weights = sums + group * product.filters;
        product.accumulates = accumulates;
        at->kernels->correlate_maps(&product);
    }
}

/* About the pixels that some rows of the maps come from. */
static stretch pixels_of(const work *at, const side *images, range rows)
{
    const pixelwise *self = at->plan->details;
    const operand *given = &at->plan->operands[images->operand];
    const int64_t *dims = given->shape.dims;
    int64_t bounds[] = {rows.first, rows.end};
    for (int i = 0; i < 2; i++) {
        int64_t y =
            smaller(larger(0, bounds[i] % self->size[0] * images->step[0] + images->origin[0]), dims[1]);
        bounds[i] = smaller(bounds[i] / self->size[0] * dims[1] + y, dims[0] * dims[1]) * dims[2] * dims[3];
    }
    return (stretch){work_address(at, images->operand, bounds[0]),
                     .bytes = operand_bytes(given, bounds[1] - bounds[0])};
}

/* It fetches the next band's pixels while it multiplies. */
static void run_band(const work *given, range band, int64_t partial, bool accumulates)
{
    const pixelwise *self = given->plan->details;
    range next = {band.end, band.end + self->band};
    int64_t margin = self->margin[0];
    stretch coming[] = {pixels_of(given, &self->source, (range){next.first + margin, next.end + margin}),
                        pixels_of(given, &self->target, next)};
    work at = *given;
    at.ahead = &(lookahead){coming, coming + COUNT_OF(coming), .then = given->ahead};
    for (int64_t first = 0; first < at.plan->source->attributes.groups; first += self->bundle) {
        range groups = {first, smaller(first + self->bundle, at.plan->source->attributes.groups)};
        move_rows(&at, &self->source, groups, (range){band.first, band.end + margin}, true);
        if (at.plan->source->op == OP_CONVOLUTION_KERNEL_GRADIENT)
            correlate_band(&at, groups, band, at.shared + partial * mr_shape_size(at.plan->operands[2].shape),
                           accumulates);
        else
            convolve_band(&at, groups, band);
    }
}

static void run_tile(const work *at, int64_t tile)
{
    const pixelwise *self = at->plan->details;
    int64_t tiles = at->plan->passes[0].tiles;
    range rows = tile_range(self->rows, tiles, tile);
    bool is_gradient = at->plan->source->op == OP_CONVOLUTION_KERNEL_GRADIENT;
    work_fill(at, at->own, 0, is_gradient ? at->plan->own_size : self->target.offset);
    for (int64_t first = rows.first; first < rows.end; first += self->band)
        run_band(at, (range){first, smaller(first + self->band, rows.end)}, at->group * tiles + tile,
                 at->turn > 0 || first > rows.first);
}

/* Appends those of one of the target's phases. */
static tap *list_taps(const pixelwise *self, const plan *owner, int64_t phase, tap *next)
{
    const window *sliding = &owner->source->attributes.window;
    const int64_t *kernel = owner->operands[window_roles(owner->source->op).kernel].shape.dims;
    const side *source = &self->source;
    bool goes_back = owner->source->op == OP_CONVOLUTION_INPUT_GRADIENT;
    reach down = window_reach(sliding, 0, phase / self->target.phases[1], goes_back);
    reach across = window_reach(sliding, 1, phase % self->target.phases[1], goes_back);
    for (int64_t channel = 0; channel < source->channels; channel++)
        for (int64_t i = 0; i < down.count; i++)
            for (int64_t j = 0; j < across.count; j++) {
                int64_t y = down.source + i * down.source_step - source->origin[0];
                int64_t x = across.source + j * across.source_step - source->origin[1];
                int64_t map = y % source->step[0] * source->phases[1] + x % source->step[1];
                int64_t cell = (down.first + i * down.step) * kernel[1] + across.first + j * across.step;
                *next++ = (tap){map * phase_size(self, source) + channel * source->map_size +
                                    y / source->step[0] * self->size[1] + x / source->step[1],
                                cell * kernel[2] * kernel[3] + channel * (goes_back ? 1 : kernel[3])};
            }
    return next;
}

static bool plan_taps(pixelwise *self, plan *owner)
{
    const int32_t *size = owner->source->attributes.window.size;
    int64_t phases = count_phases(&self->target);
    self->taps = arena_allocate(owner->memory, self->source.channels * size[0] * size[1], sizeof *self->taps);
    self->first_taps = arena_allocate(owner->memory, phases + 1, sizeof *self->first_taps);
    if (!self->taps || !self->first_taps)
        return false;
    for (int64_t phase = 0; phase < phases; phase++)
        self->first_taps[phase + 1] =
            list_taps(self, owner, phase, self->taps + self->first_taps[phase]) - self->taps;
    return true;
}

static int64_t map_size(int64_t pixels)
{
    return round_to_odd_lines(pixels + MAP_MARGIN);
}

/* A band transposes the rows of its margin too, so it is several times as high. */
static void plan_bands(pixelwise *self, plan *owner)
{
    int64_t groups = owner->source->attributes.groups;
    int64_t narrower = smaller(self->source.channels, self->target.channels);
    self->bundle = smaller(groups, divide_up(BUNDLE_CHANNELS, narrower));
    self->rows = owner->operands[0].shape.dims[0] * self->size[0] - self->margin[0];
    int64_t maps = self->bundle * (count_phases(&self->source) * self->source.channels +
                                   count_phases(&self->target) * self->target.channels);
    int64_t pixels = smaller(BAND_PIXELS, BAND_VALUES / maps);
    int64_t highest = larger(divide_up(larger(pixels, 2 * MAP_MARGIN), self->size[1]), 4 * self->margin[0]);
    bool sums = owner->source->op == OP_CONVOLUTION_KERNEL_GRADIENT;
    int64_t wanted = divide_up(sums ? WANTED_TILES : TILES_PER_THREAD * owner->threads, owner->groups);
    owner->passes[0] = (pass){run_tile, smaller(wanted, divide_up(self->rows, highest))};
    int64_t rows = divide_up(self->rows, owner->passes[0].tiles);
    self->band = divide_up(rows, divide_up(rows, highest));
    self->source.map_size = map_size((self->band + self->margin[0]) * self->size[1] + self->margin[1]);
    self->target.map_size = map_size(self->band * self->size[1]);
    self->target.offset = count_phases(&self->source) * phase_size(self, &self->source);
    owner->own_size = self->target.offset + count_phases(&self->target) * phase_size(self, &self->target);
}

bool plan_pixelwise(plan *owner)
{
    pixelwise self = place_maps(owner);
    plan_bands(&self, owner);
    owner->multiplies = true;
    if (owner->source->op == OP_CONVOLUTION_KERNEL_GRADIENT) {
        plan_partial_sums(owner, owner->groups * owner->passes[0].tiles);
    } else {
        owner->shared_size = mr_shape_size(owner->operands[1].shape);
        owner->before =
            (pass){pack_tile, whole_tiles(owner, owner->source->attributes.groups, owner->shared_size)};
    }
    return plan_taps(&self, owner) && plan_keep(owner, &self, sizeof self);
}
