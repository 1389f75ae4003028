/* Finding the legend of a folder of masks, by reading them all. */
#include "data/masks/survey.h"

#include "core/context/context.h"

/* What some masks hold. A pixel is flat if its four neighbours have its value, which tells the values of
 * regions from those of blurred edges. */
typedef struct census {
    int64_t pixels[MASK_VALUE_COUNT], flat[MASK_WHITE + 1];
    int64_t files[MASK_FORMS];
    int64_t white_bits;       /* of bilevel masks */
    int64_t mixed_with_white; /* masks with 255 beside a value other than 0 */
    error_state error;
    mr_element element;
} census;

typedef struct survey {
    mr_context *context;
    const char *folder;
    name_list paths;
    census *counts; /* one for each thread, and then the first has their sum */
    arena *memory;  /* for the legend */
} survey;

static void count_flat(census *counts, const mask_file *mask)
{
    int64_t width = mask->width;
    for (int64_t y = 1; y + 1 < mask->height; y++) {
        const uint16_t *row = mask->values + y * width;
        for (const uint16_t *at = row + 1; at + 1 < row + width; at++)
            if (*at <= MASK_WHITE && *at == at[-1] && *at == at[1] && *at == at[-width] && *at == at[width])
                counts->flat[*at]++;
    }
}

static void count_values(census *counts, const mask_file *mask)
{
    int64_t size = mask->height * mask->width;
    int64_t black = counts->pixels[0], white = counts->pixels[MASK_WHITE];
    for (int64_t start = 0, end = 0; start < size; start = end) {
        uint16_t value = mask->values[start];
        while (end < size && mask->values[end] == value)
            end++;
        *(mask->form == MASK_BILEVEL && value ? &counts->white_bits : &counts->pixels[value]) += end - start;
    }
    black = counts->pixels[0] - black;
    white = counts->pixels[MASK_WHITE] - white;
    counts->mixed_with_white += white && black + white < size;
    counts->files[mask->form]++;
}

static void count_file(void *job, int64_t file, int thread)
{
    const survey *self = job;
    census *counts = &self->counts[thread];
    mask_file mask;
    element_reset(&counts->element);
    counts->element.error = &counts->error;
    if (counts->error.code != MR_OUT_OF_MEMORY)
        error_clear(&counts->error);
    if (counts->error.code || !mask_file_read(&counts->element, self->paths.items[file], &mask))
        return;
    count_values(counts, &mask);
    if (mask.form != MASK_BILEVEL)
        count_flat(counts, &mask);
}

static int64_t sum(const int64_t *counts, int first, int last)
{
    int64_t total = 0;
    for (int i = first; i <= last; i++)
        total += counts[i];
    return total;
}

static void add_counts(int64_t *to, const int64_t *from, size_t count)
{
    for (size_t i = 0; i < count; i++)
        to[i] += from[i];
}

static void add_census(census *to, const census *from)
{
    add_counts(to->pixels, from->pixels, COUNT_OF(to->pixels));
    add_counts(to->flat, from->flat, COUNT_OF(to->flat));
    add_counts(to->files, from->files, COUNT_OF(to->files));
    to->white_bits += from->white_bits;
    to->mixed_with_white += from->mixed_with_white;
}

static bool take_census(survey *self, pool *workers)
{
    error_state *error = self->memory->error;
    census *total = self->counts;
    pool_run(workers, (int64_t)self->paths.count, count_file, self);
    for (census *part = total; part < total + pool_threads(workers); part++) {
        if (part > total)
            add_census(total, part);
        if (part->error.code == MR_OUT_OF_MEMORY)
            error_adopt(error, &part->error);
    }
    if (!error->code && !sum(total->files, 0, MASK_FORMS - 1)) {
        count_file(self, 0, 0);
        error_adopt(error, &total->error);
    }
    for (int thread = 0; thread < pool_threads(workers); thread++)
        scratch_free(&total[thread].element.memory);
    return !error->code;
}

/* Whether the masks are made of regions, and yet most of their values lie only along edges. */
static bool is_blurred(const census *counts)
{
    enum {
        FIRST_GREY = 32
    };
    int distinct = 0, of_edges = 0, highest = 0;
    for (int value = 0; value <= MASK_WHITE; value++) {
        bool is_of_edges = counts->flat[value] * 20 < counts->pixels[value];
        distinct += counts->pixels[value] > 0;
        of_edges += is_of_edges;
        highest = is_of_edges && value < MASK_WHITE ? value : highest;
    }
    return of_edges >= 3 && 2 * of_edges > distinct && highest >= FIRST_GREY &&
           4 * sum(counts->flat, 0, MASK_WHITE) > sum(counts->pixels, 0, MASK_VALUE_COUNT - 1);
}

/* Blurred masks still tell two classes apart, if their regions are all black or white. */
static bool check_blurred(const survey *self)
{
    const census *counts = self->counts;
    bool is_lossy = counts->files[MASK_LOSSY] > 0;
    int noise = is_lossy ? 24 : 0;
    int64_t white = sum(counts->pixels, MASK_WHITE - noise, MASK_WHITE);
    return 50 * sum(counts->flat, noise + 1, MASK_WHITE - noise - 1) < white ||
           FAIL(self->memory->error, MR_BAD_DATA,
                "%s: %s, and they are not plainly black and white, so their values are no classes; export "
                "them as PNG files without smoothing, and resize them only by the nearest pixel",
                self->folder,
                is_lossy ? "JPEG or WebP compression has changed the masks"
                         : "the masks' edges are smoothed");
}

static bool list_values(const survey *self, mask_legend *legend, bool with_white)
{
    const census *counts = self->counts;
    legend->values.count = 0;
    for (int value = 0; value < MASK_VALUE_COUNT; value++) {
        bool is_there = counts->pixels[value] || (value == 1 && counts->white_bits);
        if (is_there && (with_white || value != MASK_WHITE) &&
            !LIST_PUSH(self->memory, &legend->values, (uint16_t)value))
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
    const census *counts = self->counts;
    legend->has_palette = counts->files[MASK_PALETTE] == sum(counts->files, 0, MASK_FORMS - 1);
    legend->is_blurred = counts->files[MASK_LOSSY] || is_blurred(counts);
    if (legend->is_blurred && !check_blurred(self))
        return false;
    bool has_others = sum(counts->pixels, 1, MASK_VALUE_COUNT - 1) > counts->pixels[MASK_WHITE];
    if (legend->is_blurred || (!has_others && classes <= 2))
        return LIST_PUSH(self->memory, &legend->values, 0) &&
               LIST_PUSH(self->memory, &legend->values, MASK_WHITE);
    return list_values(self, legend, false) &&
           (classes ? number_for_model(self, legend, classes) : number_freely(self, legend));
}

static void report(const survey *self, const mask_legend *legend)
{
    const census *counts = self->counts;
    int64_t all = sum(counts->pixels, 0, MASK_VALUE_COUNT - 1) + counts->white_bits;
    int64_t ignored = legend_find(legend, MASK_WHITE) < 0 ? counts->pixels[MASK_WHITE] : 0;
    mr_log(self->context, MR_LOG_INFO, "%s: the masks' classes are the values %s%s", self->folder,
           legend_text(self->memory, legend),
           legend->is_blurred ? ", and a grey counts as the nearer of them" : "");
    if (ignored)
        mr_log(self->context, legend->values.count == 2 ? MR_LOG_WARNING : MR_LOG_INFO,
               "%s: 255 is no class there, so %.3g%% of the pixels are ignored%s", self->folder,
               100 * (double)ignored / (double)all,
               counts->mixed_with_white ? "" : "; the masks that have it are only black and white");
    if (counts->pixels[0] == all)
        mr_log(self->context, MR_LOG_WARNING, "%s: every mask is all 0 (transparency is not read)",
               self->folder);
}

bool survey_masks(mr_dataset *source, const char *folder, name_list paths, int64_t classes,
                  mask_legend *legend)
{
    survey self = {source->base.context, folder, paths, .memory = &source->base.memory};
    pool *workers = context_pool(self.context);
    self.counts =
        workers ? memory_allocate(self.memory->error, (size_t)pool_threads(workers), sizeof(census)) : NULL;
    if (self.counts && take_census(&self, workers) && choose_legend(&self, classes, legend))
        report(&self, legend);
    memory_free(self.counts);
    return object_ready(source);
}
