/* What a later transform tells the image transforms before it about an array. */
#include "data/images/roles.h"

#include "core/base/text/text.h"

/* What an array is called in a transform's inputs. NULL if it cannot come from there. */
static const char *name_before(const mr_dataset *transform, const char *name)
{
    if (!name || !text_equal(transform->kind->name, "rename"))
        return name;
    if (text_equal(*(const char *const *)transform->settings, name))
        return transform->name;
    return text_equal(transform->name, name) ? NULL : name;
}

/* The transform itself where nothing changes, and NULL on failure. */
static mr_dataset *revise(mr_dataset *transform, revision change)
{
    if (!change.name || !transform->inputs.count)
        return transform;
    if (transform->kind->remake) {
        mr_dataset *input = revise(transform->inputs.items[0], change);
        if (!input || input == transform->inputs.items[0])
            return input ? transform : NULL;
        return transform->kind->remake(transform, input);
    }
    const image_transform *own = decode_of(transform) ? decode_of(transform) : geometry_of(transform);
    image_transform settings = own ? *own : (image_transform){0};
    mr_dataset *result = change.edit(&change, transform, &settings) ? dataset_copy(transform) : transform;
    if (result && result != transform) {
        settings.spared = arena_string(&result->base.memory, settings.spared);
        result->settings = arena_copy(&result->base.memory, &settings, 1, sizeof settings);
    }
    change.name = name_before(transform, change.name);
    for (size_t i = 0; object_ready(result) && i < transform->inputs.count; i++) {
        mr_dataset *input = revise(transform->inputs.items[i], change);
        if (!input || input == transform->inputs.items[i])
            continue;
        result = result == transform ? dataset_copy(transform) : result;
        if (result && object_hold(result, input))
            result->inputs.items[i] = input;
    }
    return dataset_finish(result);
}

void dataset_revise_inputs(mr_dataset *self, revision change)
{
    mr_dataset *input = object_ready(self) ? revise(self->inputs.items[0], change) : NULL;
    if (input && input != self->inputs.items[0] && object_hold(self, input))
        self->inputs.items[0] = input;
}

static bool give_role(revision *self, const mr_dataset *transform, image_transform *settings)
{
    if (!text_equal(transform->name, self->name))
        return false;
    if (self->role == ROLE_NUMBERS && scales_levels(transform))
        self->role = ROLE_LEVELS;
    bool differs = settings->heeds_role && settings->role != self->role;
    settings->role = self->role;
    return differs;
}

void dataset_tell_role(mr_dataset *self, const char *name, array_role role)
{
    dataset_revise_inputs(self, (revision){name, give_role, .role = role});
}

bool dataset_decodes(const mr_dataset *dataset, const char *name)
{
    if (decode_of(dataset) && text_equal(dataset->name, name))
        return true;
    name = name_before(dataset, name);
    for (size_t i = 0; name && i < dataset->inputs.count; i++)
        if (dataset_decodes(dataset->inputs.items[i], name))
            return true;
    return false;
}
