/* Correcting a split by lot, so that each class has its share on each side.
 *
 * A class's examples stand in the order of their lots, and the row is cut where that comes nearest to the
 * share. New examples only shift the cut, so old ones cross it in one direction, and only as many as make up
 * for the new ones that fell on the wrong side. A rule that cannot tell old from new can move no fewer. */
#include "data/transforms/strata.h"

#include "data/transforms/label_scan.h"

#include <stdlib.h>

/* Past so many, whole numbers that hardly repeat are no classes. */
enum {
    MOST_LONE_CLASSES = 100
};

typedef struct entrant {
    int64_t label;
    double lot;
    uint64_t place;
} entrant;

typedef struct entry_list {
    arena memory;
    lottery draw;
    entrant *items;
    size_t count, capacity;
} entry_list;

double lottery_lot(lottery draw, origin example)
{
    return random_uniform(&(random_stream){draw.key, origin_identity(example)});
}

/* Unlike its name, this differs between equal rows. */
static uint64_t place_of(origin example)
{
    return random_mix(example.source->hash ^ example.source->borrowed, (uint64_t)example.index);
}

static bool enter(void *state, const mr_array *labels, origin from)
{
    entry_list *all = state;
    int64_t label;
    if (!labels)
        return FAIL(all->memory.error, MR_BAD_DATA,
                    "%s: it has no label, and a stratified split goes by classes; name the labels with "
                    "--label, or do not stratify",
                    origin_text(from).text);
    if (!label_is_class(labels, &label))
        return FAIL(
            all->memory.error, MR_BAD_DATA,
            "%s: its label is %s, and a stratified split needs one class for each example; do not stratify",
            origin_text(from).text, mr_shape_size(labels->shape) == 1 ? "a quantity" : "several values");
    return LIST_PUSH(&all->memory, all, (entrant){label, lottery_lot(all->draw, from), place_of(from)});
}

static int compare_entrants(const void *a, const void *b)
{
    const entrant *left = a, *right = b;
    if (left->label != right->label)
        return left->label < right->label ? -1 : 1;
    return (left->lot > right->lot) - (left->lot < right->lot);
}

static int compare_places(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

/* How many of a class are held out. The cut parts no equal lots, and is at neither end if it can be. */
static size_t find_cut(const entrant *row, size_t count, double share)
{
    double wanted = share * (double)count;
    size_t best = 0;
    for (size_t cut = 1; cut < count; cut++)
        if (row[cut].lot != row[cut - 1].lot &&
            (!best || fabs((double)cut - wanted) < fabs((double)best - wanted)))
            best = cut;
    return best;
}

/* Returns the number of classes. */
static size_t cut_classes(arena *memory, entry_list all, crossing_list *found)
{
    size_t classes = 0;
    for (size_t first = 0, end = 0; first < all.count; first = end, classes++) {
        while (end < all.count && all.items[end].label == all.items[first].label)
            end++;
        size_t cut = first + find_cut(all.items + first, end - first, all.draw.share);
        for (size_t i = first; i < end; i++)
            if ((i < cut) != (all.items[i].lot < all.draw.share))
                (void)LIST_PUSH(memory, found, all.items[i].place);
    }
    return classes;
}

static bool is_live(const mr_dataset *stage)
{
    return stage->is_live;
}

bool strata_find_crossings(arena *memory, const mr_dataset *input, lottery draw, crossing_list *found)
{
    if (dataset_holds(input, is_live))
        return FAIL(
            memory->error, MR_INVALID_ARGUMENT,
            "a stratified split reads all labels first, which would use up a live stream; do not stratify");
    entry_list all = {{.error = memory->error}, .draw = draw};
    if (labels_scan(input, NULL, enter, &all) && all.count)
        qsort(all.items, all.count, sizeof *all.items, compare_entrants);
    size_t classes = cut_classes(memory, all, found);
    if (found->count)
        qsort(found->items, found->count, sizeof *found->items, compare_places);
    if (!input->is.class_names && classes > MOST_LONE_CLASSES && 3 * classes > 2 * all.count)
        error_set(memory->error, MR_BAD_DATA,
                  "%s: %zu examples have %zu different labels, which makes them a quantity, and a stratified "
                  "split needs classes; do not stratify",
                  dataset_first_source(input)->name, all.count, classes);
    arena_free(&all.memory);
    return !memory->error->code;
}

bool strata_crosses(const crossing_list *crossings, origin example)
{
    uint64_t place = place_of(example);
    return crossings->count &&
           bsearch(&place, crossings->items, crossings->count, sizeof place, compare_places);
}
