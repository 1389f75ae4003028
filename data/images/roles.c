/* What a later stage tells the image stages before it about an array. */
#include "data/images/roles.h"

#include "core/base/text/text.h"

/* What an array is called in a stage's inputs. NULL if it cannot come from there. */
static const char *name_before(const mr_dataset *stage, const char *name)
{
    if (!name || !text_equal(stage->kind->name, "rename"))
        return name;
    if (text_equal(*(const char *const *)stage->settings, name))
        return stage->name;
    return text_equal(stage->name, name) ? NULL : name;
}

/* Shares all with the original, which it keeps alive, but its list of inputs. */
static mr_dataset *copy_stage(mr_dataset *stage)
{
    mr_dataset *copy = object_new(stage->base.context, sizeof *copy, stage->base.destroy);
    if (!copy || !object_hold(copy, stage))
        return NULL;
    object base = copy->base;
    *copy = *stage;
    copy->base = base;
    copy->first = (mr_element){0};
    copy->inputs.capacity = stage->inputs.count;
    copy->inputs.items =
        arena_copy(&copy->base.memory, stage->inputs.items, stage->inputs.count, sizeof(mr_dataset *));
    return dataset_finish(copy);
}

static mr_dataset *revise(mr_dataset *stage, revision change);

/* A cache has read its input already. The new one's file lies beside the old, so that both stay valid. */
static mr_dataset *revise_cache(mr_dataset *cache, revision change)
{
    mr_dataset *input = revise(cache->inputs.items[0], change);
    if (!input || input == cache->inputs.items[0])
        return input ? cache : NULL;
    bool is_in_memory = text_equal(cache->name, cache->kind->name);
    return mr_dataset_cache(
        input, is_in_memory ? NULL : arena_format(&input->base.memory, "%s.labels", cache->name));
}

/* The stage itself where nothing changes, and NULL on failure. */
static mr_dataset *revise(mr_dataset *stage, revision change)
{
    if (!change.name || !stage->inputs.count)
        return stage;
    if (text_equal(stage->kind->name, "cache"))
        return revise_cache(stage, change);
    const image_stage *own = decode_of(stage) ? decode_of(stage) : geometry_of(stage);
    image_stage settings = own ? *own : (image_stage){0};
    mr_dataset *result = change.edit(&change, stage, &settings) ? copy_stage(stage) : stage;
    if (result && result != stage) {
        settings.spared = arena_string(&result->base.memory, settings.spared);
        result->settings = arena_copy(&result->base.memory, &settings, 1, sizeof settings);
    }
    change.name = name_before(stage, change.name);
    for (size_t i = 0; object_ready(result) && i < stage->inputs.count; i++) {
        mr_dataset *input = revise(stage->inputs.items[i], change);
        if (!input || input == stage->inputs.items[i])
            continue;
        result = result == stage ? copy_stage(stage) : result;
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

static bool give_role(revision *self, const mr_dataset *stage, image_stage *settings)
{
    if (!text_equal(stage->name, self->name))
        return false;
    if (self->role == ROLE_NUMBERS && scales_levels(stage))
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
