/* Moving labels along with their image: which of them, and whether their values may be blended. */
#include "data/images/masks.h"

#include "core/base/text/text.h"
#include "data/codecs/codec.h"
#include "data/images/roles.h"

#include <string.h>

enum {
    LONGEST_ROW = 4 /* of a label that may well be a list of points or boxes */
};

const image_transform *geometry_of(const mr_dataset *transform)
{
    return transform->kind->apply == geometry_apply ? transform->settings : NULL;
}

static bool leaves_labels(const image_transform *transform)
{
    return text_equal(transform->mask, "");
}

bool geometry_draws_for_labels(const mr_dataset *transform)
{
    const image_transform *settings = geometry_of(transform);
    return settings && settings->is_random && !leaves_labels(settings);
}

/* Two such transforms draw the same numbers, which is another way to move an image and its mask alike. */
static bool are_twins(const mr_dataset *a, const mr_dataset *b)
{
    return a->kind == b->kind && a->key == b->key && !text_equal(a->name, b->name);
}

/* Whether a twin of the transform, earlier or later, sees to a label. */
static bool is_left_to_twin(const mr_dataset *self, const char *name)
{
    for (const image_transform *settings = self->settings; settings; settings = settings->before)
        if (text_equal(settings->spared, name))
            return true;
    for (const mr_dataset *transform = self->inputs.items[0];
         self->has_own_seed && transform->inputs.count == 1; transform = transform->inputs.items[0]) {
        if (transform->kind == self->kind && text_equal(transform->name, self->name))
            break;
        if (are_twins(transform, self) &&
            (is_label_name(transform->name) ? text_equal(transform->name, name)
                                            : geometry_draws_for_labels(transform)))
            return true;
    }
    return false;
}

/* Whether a label is like a picture or a depth map. One-hot rows and a mask of 0 and 255 have only two
 * values, and whole numbers in a single channel are classes, unless they are known to be levels. */
static bool is_continuous(const mr_array *label, bool holds_levels)
{
    bool may_blend = holds_levels || image_channels(label) > 1;
    double seen[3];
    int distinct = 0;
    for (int64_t i = 0, count = mr_shape_size(label->shape); i < count && !(may_blend && distinct > 2); i++) {
        double value = array_value(label, i);
        may_blend |= isfinite(value) && value != trunc(value);
        if (distinct < 3 && (distinct < 1 || value != seen[0]) && (distinct < 2 || value != seen[1]))
            seen[distinct++] = value;
    }
    return may_blend && distinct > 2;
}

static bool choose_blending(mr_element *element, const image_transform *transform, movement *what,
                            bool holds_levels)
{
    const mr_array *label = what->array;
    if (!transform->geometry->resamples ||
        (!holds_levels && image_channels(label) == 1 && !dtype_is_float(label->dtype)))
        return true;
    if (!label->data && !element_materialize(element))
        return false;
    what->blends = is_continuous(label, holds_levels);
    return true;
}

bool mask_refuse_size(mr_element *element, const mr_array *image, const mr_array *mask, bool is_named)
{
    bool is_turned =
        image->shape.dims[0] == mask->shape.dims[1] && image->shape.dims[1] == mask->shape.dims[0];
    return FAIL(
        element->error, MR_BAD_DATA, "the image is %s, but its mask \"%s\" is %s; give them one size%s%s",
        shape_text(image->shape).text, mask->name, shape_text(mask->shape).text,
        is_turned ? " (an image is turned as its EXIF orientation says, so its mask must be upright)" : "",
        is_named ? "" : ", or pass .mask = \"\" if it is no mask");
}

/* Whether a label of another size than the image's covers it. If that is unclear, or a transform cannot move
 * it, it fails. */
static bool follows_at_scale(const invocation *self, mr_element *element, const mr_array *image,
                             movement *what)
{
    const image_transform *transform = self->settings;
    const mr_array *label = what->array;
    const int64_t *own = label->shape.dims;
    const int64_t *dims = image->shape.dims;
    /* After a resize it covers the image still, and one that is smaller may have been cropped already. */
    if (!transform->is_random && (transform->geometry->resamples || own[0] <= dims[0]))
        return false;
    bool is_decoded = dataset_decodes(self->reader->dataset, label->name);
    if (!is_decoded && (own[0] < 2 || own[1] < 2))
        return false;
    bool is_wide = own[0] > LONGEST_ROW && own[1] > LONGEST_ROW;
    bool is_in_proportion = own[0] * dims[1] == own[1] * dims[0];
    what->factor = own[0] / dims[0];
    if (is_in_proportion && (is_decoded || is_wide) &&
        (transform->geometry->suits_any_scale || what->factor * dims[0] == own[0]))
        return true;
    if (is_in_proportion || is_decoded || (is_wide && label->shape.rank == 3))
        mask_refuse_size(element, image, label, false);
    return false;
}

/* With two inputs of its size, nothing tells which of them a label belongs to. */
static bool check_owner(const invocation *self, mr_element *element, const mr_array *image,
                        const mr_array *label)
{
    const image_transform *transform = self->settings;
    if (!transform->is_random || transform->mask || self->reader->dataset->has_own_seed)
        return true;
    for (const mr_array *other = element->arrays; other < element->arrays + element->count; other++)
        if (other != image && is_input_name(other->name) && images_coincide(other, label))
            return FAIL(element->error, MR_INVALID_ARGUMENT,
                        "\"%s\" may be a mask of \"%s\" or of \"%s\"; name it as the %s's .mask, or pass "
                        ".mask = \"\"",
                        label->name, image->name, other->name, transform->geometry->kind.name);
    return true;
}

/* Whether an array that was not named as the mask moves all the same. False with no error leaves it. */
static bool follows(const invocation *self, mr_element *element, const mr_array *image, movement *what)
{
    const image_transform *transform = self->settings;
    const mr_array *label = what->array;
    bool is_encoded =
        label->dtype == MR_BYTES && transform->is_random && codec_recognizes(label->data, array_bytes(label));
    if (!(is_encoded || holds_image(label)) || !is_label_name(label->name) || is_label_name(self->name) ||
        leaves_labels(transform) || is_left_to_twin(self->reader->dataset, label->name))
        return false;
    if (is_encoded)
        return FAIL(element->error, MR_INVALID_ARGUMENT,
                    "\"%s\" cannot move with its image while it is encoded; decode it before the %s",
                    label->name, transform->geometry->kind.name);
    if (!(images_coincide(image, label) || follows_at_scale(self, element, image, what)) ||
        !check_owner(self, element, image, label))
        return false;
    if (!dtype_is_float(label->dtype) || is_weight_name(label->name))
        return true;
    what->keeps_type = false;
    return choose_blending(element, transform, what, false);
}

static bool move_other(const invocation *self, mr_element *element, const mr_array *image,
                       const mr_array *other)
{
    const image_transform *transform = self->settings;
    movement what = {other, transform->options, image->shape.dims, 1, .is_mask = true, .keeps_type = true};
    if (!text_equal(other->name, transform->mask)) {
        if (!follows(self, element, image, &what))
            return !element->error->code;
    } else if (!images_coincide(image, other)) {
        return mask_refuse_size(element, image, other, true);
    }
    random_stream draws = element->random;
    bool done = transform->geometry->move(self, element, &what);
    element->random = draws;
    return done;
}

bool geometry_apply(const invocation *self, mr_element *element)
{
    const image_transform *transform = self->settings;
    const mr_array *image = image_need(element, self->name);
    if (!image || (transform->mask && !leaves_labels(transform) && !image_need(element, transform->mask)))
        return false;
    for (const mr_array *other = element->arrays; other < element->arrays + element->count; other++)
        if (other != image && !move_other(self, element, image, other))
            return false;
    movement own = {image, transform->options, image->shape.dims, 1, .blends = transform->role == ROLE_IMAGE};
    return (own.blends || choose_blending(element, transform, &own, transform->role == ROLE_LEVELS)) &&
           transform->geometry->move(self, element, &own);
}

mr_dataset *geometry_new(mr_dataset *input, const geometry *type, const char *name, const char *mask,
                         const void *options, size_t size)
{
    if (text_equal(mask, name ? name : "x"))
        return dataset_refuse(input, "the mask of a %s must be another array than its image",
                              type->kind.name);
    mr_dataset *self = array_transform_new(input, &type->kind, name, NULL, sizeof(image_transform));
    if (!self)
        return NULL;
    *(image_transform *)self->settings =
        (image_transform){.role = is_label_name(self->name) ? ROLE_NUMBERS : ROLE_IMAGE,
                          .heeds_role = type->resamples,
                          .options = arena_copy(&self->base.memory, options, 1, size),
                          .geometry = type,
                          .mask = arena_string(&self->base.memory, mask)};
    if (mask && *mask)
        dataset_note(self, "%s", mask);
    return dataset_finish(self);
}

void geometry_randomize(mr_dataset *self, uint64_t seed)
{
    dataset_randomize(self, seed);
    if (self)
        ((image_transform *)self->settings)->is_random = true;
}

/* Has the twins of a transform for a label leave that label to it, as far back as nothing else relies on
 * them. */
static bool spare_label(revision *self, const mr_dataset *transform, image_transform *settings)
{
    if (transform->kind->keeps_classes_apart || text_equal(settings->mask, self->name) ||
        (geometry_draws_for_labels(transform) && !transform->has_own_seed))
        self->name = NULL;
    if (!self->name || !are_twins(transform, self->asker) || is_label_name(transform->name))
        return false;
    settings->spared = self->name;
    settings->before = transform->settings;
    return true;
}

mr_dataset *geometry_finish(mr_dataset *self)
{
    if (!object_ready(self))
        return NULL;
    const image_transform *transform = self->settings;
    if (transform->mask && *transform->mask && !is_input_name(transform->mask))
        dataset_tell_role(self, transform->mask, ROLE_NUMBERS);
    if (!is_label_name(self->name))
        return dataset_finish(self);
    if (transform->is_random && !self->has_own_seed && !transform->mask)
        return dataset_refuse(self,
                              "a %s of \"%s\" alone would part it from its image; leave out .name, and both "
                              "move together",
                              self->kind->name, self->name);
    dataset_revise_inputs(self, (revision){self->name, spare_label, .asker = self});
    return dataset_finish(self);
}
