/* Transforms that run the user's callbacks, and the one that forgives bad examples. */
#include "data/engine/plan.h"

static bool apply_map(const invocation *self, mr_element *element)
{
    const mr_dataset_map_options *options = self->settings;
    options->map(element, options->user_data);
    return true;
}

static bool apply_filter(const invocation *self, mr_element *element)
{
    const mr_dataset_filter_options *options = self->settings;
    return options->keep(element, options->user_data);
}

static const dataset_kind map_kind = {.name = "map", .apply = apply_map, .is_users_map = true};
static const dataset_kind filter_kind = {.name = "filter", .apply = apply_filter};
static const dataset_kind skip_bad_kind = {.name = "skip_bad"};

mr_dataset *mr_dataset_map_ex(const mr_dataset_map_options *options)
{
    mr_dataset_map_options given;
    if (!OPTIONS_READ(&given, options))
        return NULL;
    if (!given.map)
        return dataset_refuse(given.dataset, "a map needs a function, and it is NULL");
    mr_dataset *self = transform_new(given.dataset, &map_kind, &given, sizeof given);
    dataset_note_borrowed(self, (void (*)(void))given.map, given.user_data);
    dataset_randomize(self, given.seed);
    return self;
}

mr_dataset *mr_dataset_filter_ex(const mr_dataset_filter_options *options)
{
    mr_dataset_filter_options given;
    if (!OPTIONS_READ(&given, options))
        return NULL;
    if (!given.keep)
        return dataset_refuse(given.dataset, "a filter needs a function, and it is NULL");
    mr_dataset *self = transform_new(given.dataset, &filter_kind, &given, sizeof given);
    dataset_note_borrowed(self, (void (*)(void))given.keep, given.user_data);
    dataset_randomize(self, given.seed);
    if (self)
        self->is.has_holes = true;
    return self;
}

mr_dataset *mr_dataset_skip_bad(mr_dataset *dataset)
{
    mr_dataset *self = transform_new(dataset, &skip_bad_kind, NULL, 0);
    if (!self)
        return NULL;
    self->skips_bad = true;
    self->is.has_holes = true;
    return self;
}
