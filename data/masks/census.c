/* Counting what a folder's masks hold. */
#include "data/masks/census.h"

#include "core/context/context.h"

#include <string.h>

typedef struct counter {
    mask_census counts;
    error_state error;
    mr_element element;
} counter;

typedef struct counting {
    name_list paths;
    counter *counters; /* one for each thread */
} counting;

int64_t counts_sum(const int64_t *counts, int first, int last)
{
    int64_t total = 0;
    for (int i = first; i <= last; i++)
        total += counts[i];
    return total;
}

static void add_color(mask_census *counts, color_count more)
{
    color_count *end = counts->colors + counts->color_count;
    color_count *at = counts->colors;
    while (at < end && at->color < more.color)
        at++;
    if (at < end && at->color == more.color) {
        at->pixels += more.pixels;
        at->flat += more.flat;
    } else if (counts->color_count < COUNT_OF(counts->colors)) {
        memmove(at + 1, at, (size_t)(end - at) * sizeof *at);
        *at = more;
        counts->color_count++;
    }
}

static void add_shade(mask_value *shade, mask_value color)
{
    *shade = !color ? *shade : !*shade || *shade == color ? color : SEVERAL_SHADES;
}

/* Of a run of equal values in row `y`. */
static int64_t count_flat(const mask_file *mask, int64_t y, int64_t start, int64_t end)
{
    const mask_value *row = mask->values + y * mask->width;
    int64_t flat = 0;
    for (int64_t x = start + 1; y > 0 && y + 1 < mask->height && x + 1 < end; x++)
        flat += row[x] == row[x - mask->width] && row[x] == row[x + mask->width];
    return flat;
}

static void count_run(mask_census *counts, const mask_file *mask, mask_value value, int64_t pixels,
                      int64_t flat)
{
    if (mask->is_rgb && counts->color_count <= MOST_MASK_COLORS)
        add_color(counts, (color_count){mask_color_of(value), pixels, flat});
    if (mask->has_colors)
        return;
    if (mask->form == STORED_INDICES)
        add_shade(&counts->shades[value], mask->palette[value]);
    bool is_bilevel = mask->form == STORED_BILEVEL;
    *(is_bilevel && value ? &counts->white_bits : &counts->pixels[value]) += pixels;
    if (!is_bilevel && value <= MASK_WHITE)
        counts->flat[value] += flat;
}

static void count_mask(mask_census *counts, const mask_file *mask)
{
    bool has_white = false, has_others = false;
    for (int64_t y = 0; y < mask->height; y++) {
        const mask_value *row = mask->values + y * mask->width;
        for (int64_t start = 0, end = 0; start < mask->width; start = end) {
            while (end < mask->width && row[end] == row[start])
                end++;
            count_run(counts, mask, row[start], end - start, count_flat(mask, y, start, end));
            has_white |= row[start] == MASK_WHITE;
            has_others |= row[start] && row[start] != MASK_WHITE;
        }
    }
    counts->mixed_with_white += has_white && has_others && !mask->has_colors;
    counts->files[mask->form] += !mask->has_colors;
    counts->rgb_files += mask->is_rgb;
    counts->colored_files += mask->has_colors;
}

static void count_file(void *job, int64_t file, int thread)
{
    const counting *all = job;
    counter *self = &all->counters[thread];
    if (self->error.code == MR_OUT_OF_MEMORY)
        return;
    error_clear(&self->error);
    element_reset(&self->element);
    self->element.error = &self->error;
    mask_file mask;
    if (mask_file_read(&self->element, all->paths.items[file], &mask))
        count_mask(&self->counts, &mask);
}

static void add_counts(int64_t *to, const int64_t *from, size_t count)
{
    for (size_t i = 0; i < count; i++)
        to[i] += from[i];
}

static void add_census(mask_census *to, const mask_census *from)
{
    add_counts(to->pixels, from->pixels, COUNT_OF(to->pixels));
    add_counts(to->flat, from->flat, COUNT_OF(to->flat));
    add_counts(to->files, from->files, COUNT_OF(to->files));
    for (size_t i = 0; i < COUNT_OF(to->shades); i++)
        add_shade(&to->shades[i], from->shades[i]);
    to->white_bits += from->white_bits;
    to->mixed_with_white += from->mixed_with_white;
    for (size_t i = 0; i < from->color_count; i++)
        add_color(to, from->colors[i]);
    to->rgb_files += from->rgb_files;
    to->colored_files += from->colored_files;
}

static void count_all(error_state *error, pool *workers, counting *all, mask_census *total)
{
    pool_run(workers, (int64_t)all->paths.count, count_file, all);
    for (const counter *each = all->counters; each < all->counters + pool_threads(workers); each++) {
        add_census(total, &each->counts);
        if (each->error.code == MR_OUT_OF_MEMORY)
            error_adopt(error, &each->error);
    }
    if (error->code || total->colored_files || counts_sum(total->files, 0, STORED_FORMS - 1))
        return;
    count_file(all, 0, 0); /* for the first file's fault, whichever thread met it */
    error_adopt(error, &all->counters->error);
}

mask_census *mask_census_take(mr_context *mr, name_list paths)
{
    pool *workers = context_pool(mr);
    int threads = workers ? pool_threads(workers) : 0;
    counting all = {paths, workers ? memory_allocate(&mr->error, (size_t)threads, sizeof(counter)) : NULL};
    mask_census *total = all.counters ? memory_allocate(&mr->error, 1, sizeof *total) : NULL;
    if (total)
        count_all(&mr->error, workers, &all, total);
    for (int thread = 0; all.counters && thread < threads; thread++)
        scratch_free(&all.counters[thread].element.memory);
    memory_free(all.counters);
    if (!mr->error.code)
        return total;
    memory_free(total);
    return NULL;
}
