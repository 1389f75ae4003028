/* Finding the legend of a folder of masks from what they hold. */
#include "data/masks/survey.h"

#include "data/masks/census.h"

typedef struct survey {
    mr_context *context;
    const char *folder;
    mask_census *counts;
    arena *memory; /* for the legend */
} survey;

static bool lies_along_edges(int64_t pixels, int64_t flat)
{
    return flat * 20 < pixels;
}

/* Whether the masks are made of regions, and yet most of their values lie only along edges. */
static bool is_blurred(const mask_census *counts)
{
    enum {
        FIRST_GREY = 32
    };
    int distinct = 0, of_edges = 0, highest = 0;
    for (int value = 0; value <= MASK_WHITE; value++) {
        bool is_of_edges = lies_along_edges(counts->pixels[value], counts->flat[value]);
        distinct += counts->pixels[value] > 0;
        of_edges += is_of_edges;
        highest = is_of_edges && value < MASK_WHITE ? value : highest;
    }
    return of_edges >= 3 && 2 * of_edges > distinct && highest >= FIRST_GREY &&
           4 * counts_sum(counts->flat, 0, MASK_WHITE) > counts_sum(counts->pixels, 0, MASK_VALUE_COUNT - 1);
}

/* Blurred masks still tell two classes apart, if their regions are all black or white. */
static bool check_blurred(const survey *self)
{
    const mask_census *counts = self->counts;
    bool is_lossy = counts->files[STORED_LOSSY] > 0;
    int noise = is_lossy ? 24 : 0;
    int64_t white = counts_sum(counts->pixels, MASK_WHITE - noise, MASK_WHITE);
    return 50 * counts_sum(counts->flat, noise + 1, MASK_WHITE - noise - 1) < white ||
           FAIL(self->memory->error, MR_BAD_DATA,
                "%s: %s, and they are not plainly black and white, so their values are no classes; export "
                "them as PNG files without smoothing, and resize them only by the nearest pixel",
                self->folder,
                is_lossy ? "JPEG or WebP compression has changed the masks"
                         : "the masks' edges are smoothed");
}

static bool list_values(const survey *self, mask_legend *legend, bool with_white)
{
    const mask_census *counts = self->counts;
    legend->values.count = 0;
    for (int value = 0; value < MASK_VALUE_COUNT; value++) {
        bool is_there = counts->pixels[value] || (value == 1 && counts->white_bits);
        if (is_there && (with_white || value != MASK_WHITE) &&
            !LIST_PUSH(self->memory, &legend->values, (mask_value)value))
            return false;
    }
    return true;
}

/* Values are their own classes, unless most outputs would then stand for nothing. */
static bool number_freely(const survey *self, mask_legend *legend)
{
    enum {
        FEW_CLASSES = 16
    };
    size_t highest = legend->values.items[legend->values.count - 1];
    bool are_sparse = highest >= FEW_CLASSES && highest >= 2 * legend->values.count;
    return are_sparse || highest > MASK_WHITE || legend_count_up(self->memory, legend, (int64_t)highest + 1);
}

static bool number_for_model(const survey *self, mask_legend *legend, int64_t classes)
{
    size_t count = legend->values.count;
    if (!count || legend->values.items[count - 1] < classes)
        return legend_count_up(self->memory, legend, classes);
    if ((int64_t)count + 1 == classes && self->counts->pixels[MASK_WHITE] &&
        legend->values.items[count - 1] >= 2 * classes) /* greys that are spread from black to white */
        return list_values(self, legend, true);
    return (int64_t)count == classes ||
           FAIL(self->memory->error, MR_BAD_DATA,
                "%s: the masks hold the values %s, but there are %" PRId64
                " classes; number them from 0, or give a model and --class-names that have as many",
                self->folder, legend_text(self->memory, legend), classes);
}

static bool choose_legend(const survey *self, int64_t classes, mask_legend *legend)
{
    const mask_census *counts = self->counts;
    legend->has_palette = counts->files[STORED_INDICES] == counts_sum(counts->files, 0, STORED_FORMS - 1);
    legend->is_blurred = counts->files[STORED_LOSSY] || is_blurred(counts);
    if (legend->is_blurred && !check_blurred(self))
        return false;
    bool has_others = counts_sum(counts->pixels, 1, MASK_VALUE_COUNT - 1) > counts->pixels[MASK_WHITE];
    if (legend->is_blurred || (!has_others && classes <= 2))
        return LIST_PUSH(self->memory, &legend->values, 0) &&
               LIST_PUSH(self->memory, &legend->values, MASK_WHITE);
    return list_values(self, legend, false) &&
           (classes ? number_for_model(self, legend, classes) : number_freely(self, legend));
}

static void report(const survey *self, const mask_legend *legend)
{
    const mask_census *counts = self->counts;
    int64_t all = counts_sum(counts->pixels, 0, MASK_VALUE_COUNT - 1) + counts->white_bits;
    int64_t ignored =
        legend_find(legend, MASK_WHITE) < 0 && !legend->other_white ? counts->pixels[MASK_WHITE] : 0;
    mr_log(self->context, MR_LOG_INFO, "%s: the masks' classes are the values %s%s", self->folder,
           legend_text(self->memory, legend),
           legend->is_blurred ? ", and a grey counts as the nearer of them" : "");
    if (ignored)
        mr_log(self->context,
               legend->values.count == 2 || !counts->mixed_with_white ? MR_LOG_WARNING : MR_LOG_INFO,
               "%s: 255 is no class there, so %.3g%% of the pixels are ignored%s", self->folder,
               100 * (double)ignored / (double)all,
               counts->mixed_with_white ? "" : "; the masks that have it are only black and white");
    if (counts->pixels[0] == all)
        mr_log(self->context, MR_LOG_WARNING, "%s: every mask is all 0 (transparency is not read)",
               self->folder);
}

/* A palette's index says nothing of a colour, so colours are the classes only if every mask is RGB. */
static bool are_all_colored(const mask_census *counts)
{
    int64_t files = counts->colored_files + counts_sum(counts->files, 0, STORED_FORMS - 1);
    return counts->colored_files && files == counts->rgb_files;
}

static bool check_colors(const survey *self)
{
    const mask_census *counts = self->counts;
    size_t of_edges = 0;
    int64_t pixels = 0, flat = 0;
    for (const color_count *each = counts->colors; each < counts->colors + counts->color_count; each++) {
        of_edges += lies_along_edges(each->pixels, each->flat);
        pixels += each->pixels;
        flat += each->flat;
    }
    bool are_smoothed = of_edges >= 3 && 2 * of_edges > counts->color_count && 4 * flat > pixels;
    return (counts->color_count <= MOST_MASK_COLORS && !are_smoothed) ||
           FAIL(self->memory->error, MR_BAD_DATA,
                "%s: the masks %s, so their colours are no classes; remove any photos, export the masks "
                "without smoothing, and resize them only by the nearest pixel",
                self->folder,
                counts->color_count > MOST_MASK_COLORS ? "have over 256 colours" : "have smoothed edges");
}

/* Nothing tells which output or name a colour belongs to, so a given count of classes earns a warning. */
static void list_colors(const survey *self, int64_t classes, mask_legend *legend)
{
    for (size_t i = 0; i < self->counts->color_count; i++)
        (void)LIST_PUSH(self->memory, &legend->values, self->counts->colors[i].color);
    const char *colors = legend_text(self->memory, legend);
    if (classes && (size_t)classes != legend->values.count)
        error_set(self->memory->error, MR_BAD_DATA,
                  "%s: the masks hold the %zu colours %s, but there are %" PRId64
                  " classes; give a model and --class-names that have as many",
                  self->folder, legend->values.count, colors, classes);
    if (!self->memory->error->code)
        mr_log(self->context, classes ? MR_LOG_WARNING : MR_LOG_INFO,
               "%s: the masks' classes are the colours %s, in that order", self->folder, colors);
}

static bool check_palettes(const survey *self)
{
    for (int index = 0; index <= UINT8_MAX; index++)
        if (self->counts->shades[index] == SEVERAL_SHADES)
            return FAIL(self->memory->error, MR_BAD_DATA,
                        "%s: the masks' palettes differ, so the index %d has several colours; save them with "
                        "one palette, as grey numbers, or as RGB to have each colour be a class",
                        self->folder, index);
    return true;
}

/* Black and white is written with 1 or with 255, and a folder may have the other way than training had. */
static void find_other_white(const mask_census *counts, mask_legend *legend)
{
    if (legend->values.count != 2 || legend->values.items[0] || legend->is_blurred)
        return;
    mask_value white = legend->values.items[1];
    mask_value other = white == 1 ? MASK_WHITE : white == MASK_WHITE;
    if (other && counts_sum(counts->pixels, 1, MASK_VALUE_COUNT - 1) == counts->pixels[other])
        legend->other_white = other;
}

static void decide(const survey *self, int64_t classes, mask_legend *legend)
{
    bool is_recalled = legend->values.count > 0;
    bool has_colors = is_recalled ? legend_has_colors(legend) : are_all_colored(self->counts);
    if (has_colors && !is_recalled && check_colors(self))
        list_colors(self, classes, legend);
    if (has_colors || !check_palettes(self) || (!is_recalled && !choose_legend(self, classes, legend)))
        return;
    find_other_white(self->counts, legend);
    report(self, legend);
}

bool survey_masks(mr_dataset *source, const char *folder, name_list paths, int64_t classes,
                  mask_legend *legend)
{
    mr_context *mr = source->base.context;
    survey self = {mr, folder, mask_census_take(mr, paths), &source->base.memory};
    if (self.counts)
        decide(&self, classes, legend);
    memory_free(self.counts);
    return object_ready(source);
}
