/* Making a transform again from its remembered entry. */
#include "data/assembly/replay.h"

#include "core/base/text/json.h"
#include "core/base/text/text.h"
#include "data/columns/encode.h"
#include "data/images/geometry.h"
#include "data/text/subwords.h"
#include "data/transforms/tokenize.h"

#include <millrace/images.h>
#include <millrace/tables.h>

#include <stdlib.h>

/* What one entry is replayed with. */
typedef struct replay {
    mr_dataset *input;
    const json_t *entry;
    const char *name;
    arena memory;
} replay;

static bool flag(const replay *self, const char *key)
{
    return json_is_true(json_object_get(self->entry, key));
}

static double number(const replay *self, const char *key)
{
    return json_number_value(json_object_get(self->entry, key));
}

static mr_numbers numbers(replay *self, const char *key)
{
    const json_t *list = json_object_get(self->entry, key);
    size_t count = json_array_size(list);
    double *values = arena_allocate(&self->memory, count, sizeof *values);
    for (size_t i = 0; values && i < count; i++)
        values[i] = json_number_value(json_array_get(list, i));
    return (mr_numbers){count, values};
}

/* The source has followed its entry already, or is of another kind. */
static mr_dataset *replay_source(replay *self)
{
    return self->input;
}

static mr_dataset *replay_encode_columns(replay *self)
{
    return encode_columns_again(self->input, self->entry);
}

static mr_dataset *replay_window(replay *self)
{
    return mr_dataset_window(self->input, remembered_integer(self->entry, "length"),
                             remembered_integer(self->entry, "horizon"),
                             remembered_integer(self->entry, "stride"));
}

static mr_dataset *replay_decode_image(replay *self)
{
    return mr_dataset_decode_image(self->input, remembered_integer(self->entry, "channels"), self->name);
}

static mr_dataset *replay_resize(replay *self)
{
    const char *interpolation = json_string_at(self->entry, "interpolation");
    const char *fit = json_string_at(self->entry, "fit");
    mr_dataset_resize_options options = {sizeof options,
                                         self->input,
                                         remembered_integer(self->entry, "height"),
                                         remembered_integer(self->entry, "width"),
                                         .antialias = flag(self, "antialias"),
                                         .name = self->name,
                                         .convention = json_string_at(self->entry, "convention"),
                                         .crop_share = number(self, "crop_share")};
    /* An unknown name ends on a value that the transform refuses. */
    while (!text_equal(interpolation_name(options.interpolation), interpolation))
        if (!interpolation_name(++options.interpolation))
            break;
    while (!text_equal(fit_name(options.fit), fit))
        if (!fit_name(++options.fit))
            break;
    return mr_dataset_resize_ex(&options);
}

static mr_dataset *replay_crop(replay *self)
{
    return mr_dataset_crop(self->input, remembered_integer(self->entry, "height"),
                           remembered_integer(self->entry, "width"), .name = self->name);
}

static mr_dataset *replay_rescale(replay *self)
{
    return mr_dataset_rescale(self->input, number(self, "scale"), number(self, "offset"), self->name);
}

static mr_dataset *replay_normalize(replay *self)
{
    const char *convention = json_string_at(self->entry, "convention");
    if (convention)
        return mr_dataset_normalize(self->input, .convention = convention, .name = self->name);
    return mr_dataset_normalize(self->input, numbers(self, "mean"), numbers(self, "deviation"),
                                .name = self->name);
}

static mr_dataset *replay_tokenize(replay *self)
{
    return tokenize_again(self->input, self->entry);
}

static mr_dataset *replay_pad_sequences(replay *self)
{
    return mr_dataset_pad_sequences(self->input, remembered_integer(self->entry, "length"),
                                    flag(self, "pad_end"), flag(self, "truncate_end"), number(self, "value"),
                                    self->name);
}

static mr_dataset *replay_rename(replay *self)
{
    return mr_dataset_rename(self->input, self->name ? self->name : "x",
                             json_string_at(self->entry, "new_name"));
}

static mr_dataset *replay_cast(replay *self)
{
    mr_dtype dtype = (mr_dtype)-1;
    dtype_from_name(json_string_at(self->entry, "dtype"), &dtype);
    return mr_dataset_cast(self->input, dtype, self->name);
}

static mr_dataset *replay_reshape(replay *self)
{
    mr_shape shape = {0};
    const char *size = json_string_at(self->entry, "shape");
    for (char *end; size && *size >= '0' && *size <= '9' && shape.rank < MR_MAX_RANK;
         size = end + (*end == 'x'))
        shape.dims[shape.rank++] = strtoll(size, &end, 10);
    return mr_dataset_reshape(self->input, shape, self->name);
}

static mr_dataset *replay_subwords(replay *self)
{
    return subwords_new(self->input, self->entry);
}

static const struct {
    const char *transform;
    mr_dataset *(*replay)(replay *self);
} transforms[] = {
    {"tfrecord", replay_source},
    {"masks", replay_source},
    {"table", replay_source},
    {"decode_image", replay_decode_image},
    {"resize", replay_resize},
    {"crop", replay_crop},
    {"rescale", replay_rescale},
    {"normalize", replay_normalize},
    {"tokenize", replay_tokenize},
    {"pad_sequences", replay_pad_sequences},
    {"rename", replay_rename},
    {"cast", replay_cast},
    {"reshape", replay_reshape},
    {"subwords", replay_subwords},
    {"encode_columns", replay_encode_columns},
    {"window", replay_window},
};

mr_dataset *remembered_replay(mr_dataset *input, const json_t *entry)
{
    if (!object_ready(input))
        return NULL;
    const char *transform = json_string_at(entry, "stage");
    for (size_t i = 0; i < COUNT_OF(transforms); i++) {
        if (!text_equal(transform, transforms[i].transform))
            continue;
        replay self = {input, entry, json_string_at(entry, "name"), {.error = dataset_error(input)}};
        mr_dataset *result = transforms[i].replay(&self);
        arena_free(&self.memory);
        return result;
    }
    error_set(dataset_error(input), MR_UNSUPPORTED,
              "the saved preprocessing has a stage \"%s\", which Millrace " MILLRACE_VERSION " lacks",
              transform ? transform : "");
    return NULL;
}
