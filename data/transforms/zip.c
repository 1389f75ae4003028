/* The transform that joins two datasets' elements, and refuses those that do not belong together. */
#include "core/base/text/text.h"
#include "data/images/masks.h"
#include "data/iterator/batch.h"
#include "data/transforms/combine.h"
#include "data/transforms/partners.h"

typedef struct pairing {
    bool shortest, by_position;
    const mr_dataset *sources[2]; /* the first of each side */
    bool are_folders;
    naming namings[2];
    const int64_t *places; /* of each file's partner, where the two folders sort differently */
    bool draws_by_place;   /* a shuffle, or random transforms that share a seed */
    bool may_drift;        /* a transform may have given the sides different orders */
    bool are_moved_apart;  /* their pixels */
} pairing;

/* What the transforms before one side have done. */
typedef struct history {
    uint64_t shuffles, moves; /* equal for two sides that draw alike */
    bool selects, has_many_sources, has_seed;
} history;

static void review(const mr_dataset *transform, uint64_t side, history *past)
{
    const char *kind = transform->kind->name;
    uint64_t apart = transform->has_own_seed ? 0 : side;
    if (text_equal(kind, "shuffle"))
        past->shuffles = random_mix(past->shuffles, transform->hash + apart);
    if (geometry_draws_for_labels(transform))
        past->moves = random_mix(past->moves, transform->key + apart);
    past->has_seed |= transform->has_own_seed;
    past->selects |= transform->is.has_holes || text_equal(kind, "split");
    bool is_zip = text_equal(kind, "zip");
    past->has_many_sources |= transform->inputs.count > 1 && !is_zip;
    for (size_t i = 0; i < transform->inputs.count - is_zip; i++)
        review(transform->inputs.items[i], side, past);
}

static const mr_dataset *first_source(const mr_dataset *transform)
{
    while (transform->inputs.count)
        transform = transform->inputs.items[0];
    return transform;
}

/* Whether a side may go on after the other has ended. */
static bool may_outlast(const reader *self, size_t side)
{
    const pairing *pairs = self->dataset->settings;
    return pairs->shortest || self->inputs[side]->dataset->is.size == MR_FOREVER;
}

static bool refuse_unpaired(error_state *error, const element_plan *unpaired, const mr_dataset *ended)
{
    return FAIL(error, MR_INVALID_ARGUMENT,
                "%s: a zip has nothing to pair it with, as %s has ended; give both as many elements, filter "
                "and skip_bad only after the zip, or pass .shortest = true",
                origin_text(unpaired->from).text, ended->name);
}

static bool fetch_zipped(reader *self, int64_t epoch, int64_t slot, element_plan *out)
{
    const pairing *pairs = self->dataset->settings;
    bool has_first = fetch_branch(self, 0, epoch, slot, out);
    if (reader_failed(self) || (!has_first && may_outlast(self, 1)))
        return false;
    element_plan *joined = element_plan_borrow(self->how.error, out);
    int64_t place = pairs->places && has_first ? pairs->places[slot] : slot;
    bool has_second = joined && reader_fetch(self->inputs[1], epoch, place, joined);
    if (!joined || reader_failed(self))
        return false;
    out->skipped += joined->skipped;
    if (has_first != has_second && !may_outlast(self, has_second))
        return refuse_unpaired(self->how.error, has_first ? out : joined, pairs->sources[has_first]);
    joined->beside = out->from;
    if (!out->from.partner)
        out->from = (origin){out->from.source, out->from.index, joined->from.source, joined->from.index};
    invocation *join = has_first && has_second ? element_plan_add(self->how.error, out) : NULL;
    if (join)
        *join = (invocation){.reader = self, .settings = pairs, .joined = joined};
    return join != NULL;
}

static bool are_all_labels(const mr_array *arrays, int count)
{
    for (int i = 0; i < count; i++)
        if (!is_label_name(arrays[i].name))
            return false;
    return count > 0;
}

static bool belong_together(const pairing *pairs, origin first, origin second)
{
    if (pairs->are_folders)
        return are_partners(pairs->namings, origin_text(first).text, origin_text(second).text);
    return !pairs->may_drift || first.source->is.size != second.source->is.size ||
           first.index == second.index;
}

/* Two sides that each have inputs may be paired at random on purpose. Labels have one rightful partner. */
static bool check_pair(const invocation *self, mr_element *element)
{
    const pairing *pairs = self->settings;
    const mr_array *first = element->arrays;
    const mr_array *second = first + self->index;
    const mr_array *end = first + element->count;
    if (!are_all_labels(first, (int)(second - first)) && !are_all_labels(second, (int)(end - second)))
        return true;
    if (!pairs->by_position && !belong_together(pairs, self->joined->beside, self->joined->from))
        return FAIL(element->error, MR_INVALID_ARGUMENT,
                    "a zip pairs these, which do not belong together; give partners the same names, put "
                    "shuffle, filter, split and skip_bad after the zip, or pass .by_position = true");
    for (const mr_array *a = first; pairs->are_moved_apart && a < second; a++)
        for (const mr_array *b = second; b < end; b++)
            if (images_coincide(a, b))
                return FAIL(
                    element->error, MR_INVALID_ARGUMENT,
                    "a random stage has moved one of \"%s\" and \"%s\" without the other; put it after "
                    "the zip, or pass it .mask = \"\" if neither is a mask",
                    a->name, b->name);
    return true;
}

static const dataset_kind zip_kind = {
    .name = "zip", .apply = check_pair, .fetch = fetch_zipped, .keeps_classes_apart = true};

static void plan_checks(mr_dataset *self)
{
    pairing *pairs = self->settings;
    history pasts[2] = {{0}, {0}};
    pairs->are_folders = true;
    for (size_t side = 0; side < 2; side++) {
        review(self->inputs.items[side], side + 1, &pasts[side]);
        pairs->sources[side] = first_source(self->inputs.items[side]);
        pairs->are_folders &= !pasts[side].has_many_sources && source_is_folder(pairs->sources[side]);
    }
    pairs->are_folders &= pairs->sources[0] != pairs->sources[1];
    for (size_t side = 0; pairs->are_folders && side < 2; side++)
        pairs->namings[side] = naming_of(pairs->sources[side]);
    pairs->may_drift = pasts[0].selects || pasts[1].selects || pasts[0].shuffles != pasts[1].shuffles;
    pairs->draws_by_place =
        pasts[0].shuffles || pasts[1].shuffles || (pasts[0].has_seed && pasts[1].has_seed);
    pairs->are_moved_apart = pasts[0].moves != pasts[1].moves;
}

/* "1.png" sorts before "10.png", but "1_mask.png" after "10_mask.png". */
static bool pair_by_name(mr_dataset *self)
{
    pairing *pairs = self->settings;
    if (pairs->draws_by_place || self->is.is_stream ||
        pairs->sources[0]->is.size != pairs->sources[1]->is.size)
        return false;
    pairs->places = partner_places(&self->base.memory, pairs->sources, pairs->namings);
    dataset_note(self, "by name");
    return pairs->places != NULL;
}

/* Says where two whole folders part, if they do. */
static const char *find_unpaired(mr_dataset *self)
{
    const pairing *pairs = self->settings;
    const mr_dataset *const *folders = pairs->sources;
    if (!pairs->are_folders || pairs->may_drift || pairs->by_position ||
        self->inputs.items[0]->is.size != folders[0]->is.size ||
        self->inputs.items[1]->is.size != folders[1]->is.size)
        return NULL;
    for (size_t i = 0; i < folders[0]->files.count && i < folders[1]->files.count; i++)
        if (!are_partners(pairs->namings, folders[0]->files.items[i], folders[1]->files.items[i]))
            return pair_by_name(self) ? NULL
                                      : arena_format(&self->base.memory, "%s would be paired with %s",
                                                     folders[0]->files.items[i], folders[1]->files.items[i]);
    size_t longer = folders[1]->files.count > folders[0]->files.count;
    if (pairs->shortest || folders[0]->files.count == folders[1]->files.count)
        return NULL;
    return arena_format(&self->base.memory, "%s has no partner",
                        folders[longer]->files.items[folders[!longer]->files.count]);
}

/* What two endless repeats go round is as telling as a length. */
static int64_t length_of(const mr_dataset *side, const mr_dataset *other)
{
    return side->is.epochs == MR_FOREVER && other->is.epochs == MR_FOREVER && !side->is.has_holes
               ? side->is.size
               : mr_dataset_size(side);
}

static void check_sides(mr_dataset *self, const mr_dataset *first, const mr_dataset *second)
{
    const pairing *pairs = self->settings;
    int64_t lengths[] = {length_of(first, second), length_of(second, first)};
    const char *unpaired = find_unpaired(self);
    if (!pairs->shortest && lengths[0] >= 0 && lengths[1] >= 0 && lengths[0] != lengths[1])
        dataset_refuse(self,
                       "a zip has %" PRId64 " elements from %s, but %" PRId64
                       " from %s%s%s; give both as many, or pass .shortest = true",
                       lengths[0], pairs->sources[0]->name, lengths[1], pairs->sources[1]->name,
                       unpaired ? ", and " : "", unpaired ? unpaired : "");
    else if (unpaired)
        dataset_refuse(self,
                       "in a zip, %s; give the files of both folders the same names, put random stages after "
                       "the zip, or pass .by_position = true",
                       unpaired);
}

static void inherit_from_second(traits *is, const traits *other)
{
    if (is->size == MR_FOREVER || other->size == MR_UNKNOWN || (other->size >= 0 && other->size < is->size))
        is->size = other->size;
    is->vocabulary_size = is->vocabulary_size ? is->vocabulary_size : other->vocabulary_size;
    if (!is->class_count || (is->has_renamed_labels && other->class_count && !other->has_renamed_labels)) {
        is->has_renamed_labels = other->has_renamed_labels;
        is->class_names = other->class_names;
        is->class_count = other->class_count;
    }
}

mr_dataset *mr_dataset_zip_ex(const mr_dataset_zip_options *options)
{
    mr_dataset_zip_options given = {0};
    if (!OPTIONS_READ(&given, options))
        return given.first ? NULL : dataset_refuse(given.second, "the first dataset of a zip is NULL");
    pairing pairs = {given.shortest, .by_position = given.by_position};
    mr_dataset *self = transform_new(dataset_flatten(given.first, false), &zip_kind, &pairs, sizeof pairs);
    const mr_dataset *other = add_branch(self, given.second, false);
    if (!other)
        return NULL;
    inherit_from_second(&self->is, &other->is);
    plan_checks(self);
    check_sides(self, given.first, given.second);
    return dataset_finish(self);
}

mr_dataset *(mr_dataset_zip)(mr_dataset *first, mr_dataset *second)
{
    return mr_dataset_zip(first, second);
}
