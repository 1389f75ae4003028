/* Weight constraints: what they do to a weight, and their form in JSON. */
#include "core/model/options/constraint.h"

#include "core/base/text/json.h"
#include "core/base/text/text.h"
#include "core/model/options/option_kinds.h"

#include <math.h>

typedef struct constraint_kind {
    const char *names[3]; /* Keras's class first */
    double max_value;     /* the default, if it has that option */
    bool has_axis, has_minimum;
} constraint_kind;

static const constraint_kind *find_kind(const char *name)
{
    static const constraint_kind kinds[] = {
        {{"MaxNorm", "max_norm", "maxnorm"}, 2, .has_axis = true},
        {{"MinMaxNorm", "min_max_norm"}, 1, .has_axis = true, .has_minimum = true},
        {{"UnitNorm", "unit_norm", "unitnorm"}, .has_axis = true},
        {.names = {"NonNeg", "non_neg", "nonneg"}},
    };
    for (size_t i = 0; name && i < COUNT_OF(kinds); i++)
        for (size_t j = 0; j < COUNT_OF(kinds[i].names); j++)
            if (text_equal(kinds[i].names[j], name))
                return &kinds[i];
    return NULL;
}

static bool has_only_options_of(const mr_constraint *given, const constraint_kind *kind)
{
    return (kind->max_value > 0 || given->max_value == 0) && (kind->has_axis || !given->axis.rank) &&
           (kind->has_minimum || (given->min_value == 0 && !given->rate.set));
}

bool constraint_complete(mr_constraint *constraint)
{
    const constraint_kind *kind = find_kind(constraint->kind);
    if (!kind)
        return !constraint->kind && has_only_options_of(constraint, &(constraint_kind){0});
    if (!has_only_options_of(constraint, kind))
        return false;
    constraint->kind = kind->names[0];
    if (constraint->max_value == 0)
        constraint->max_value = kind->max_value;
    if (kind->has_axis && !constraint->axis.rank)
        constraint->axis = MR_SHAPE(0);
    if (kind->has_minimum && !constraint->rate.set)
        constraint->rate = (mr_optional)MR_SET(1);
    return constraint->min_value >= 0 && constraint->min_value <= constraint->max_value &&
           isfinite(constraint->max_value) && constraint->rate.value >= 0 && constraint->rate.value <= 1 &&
           constraint->axis.rank >= 0 && constraint->axis.rank <= MR_MAX_RANK;
}

static bool read_option(const char *key, const json_t *value, mr_constraint *constraint)
{
    if (text_equal(key, "axis")) {
        constraint->axis = MR_SHAPE(MR_ALL_AXES);
        return json_is_null(value) ||
               (option_codec_of(OPTION_SHAPE)->read(NULL, value, &constraint->axis) && constraint->axis.rank);
    }
    if (text_equal(key, "rate"))
        return option_codec_of(OPTION_OPTIONAL)->read(NULL, value, &constraint->rate);
    const option_codec *number = option_codec_of(OPTION_NUMBER);
    if (text_equal(key, "max_value"))
        return number->read(NULL, value, &constraint->max_value) && constraint->max_value > 0;
    return text_equal(key, "min_value") && number->read(NULL, value, &constraint->min_value);
}

bool constraint_from_json(const json_t *source, mr_constraint *constraint)
{
    const json_t *name = json_is_object(source) ? json_object_get(source, "class_name") : source;
    *constraint = (mr_constraint){.kind = json_string_value(name)};
    bool usable = constraint->kind || json_is_null(source);
    const char *key;
    json_t *value;
    json_object_foreach (json_object_get(source, "config"), key, value) {
        usable = usable && read_option(key, value, constraint);
    }
    if (usable && constraint_complete(constraint))
        return true;
    *constraint = (mr_constraint){0};
    return false;
}

static json_t *write_axis(mr_shape axis)
{
    if (axis.rank > 1)
        return option_codec_of(OPTION_SHAPE)->write(&axis);
    return axis.dims[0] == MR_ALL_AXES ? json_null() : json_integer(axis.dims[0]);
}

json_t *constraint_to_json(mr_constraint constraint)
{
    if (!constraint_complete(&constraint))
        return NULL;
    if (!constraint.kind)
        return json_null();
    json_t *config = constraint.rate.set ? json_pack("{sf sf}", "min_value", constraint.min_value, "rate",
                                                     constraint.rate.value)
                                         : json_object();
    if (constraint.max_value > 0)
        config = json_with(config, "max_value", json_real(constraint.max_value));
    if (constraint.axis.rank)
        config = json_with(config, "axis", write_axis(constraint.axis));
    return json_pack("{ss so}", "class_name", constraint.kind, "config", config);
}

static mr_tensor *norms_along(mr_tensor *values, mr_shape axis)
{
    int rank = mr_tensor_shape(values).rank;
    unsigned axes = 0;
    for (int i = 0; values && i < axis.rank; i++) {
        int64_t next = axis.dims[i];
        if (next != MR_ALL_AXES && (next < -rank || next >= rank))
            return tensor_fail(values, "it is %s, so it lacks axis %lld of its constraint",
                               shape_text(values->shape).text, (long long)next);
        axes |= next == MR_ALL_AXES ? (1U << rank) - 1 : 1U << (next < 0 ? next + rank : next);
    }
    return mr_op_sqrt(op_sum_axes(mr_op_square(values), axes));
}

mr_tensor *constraint_apply(const mr_constraint *constraint, mr_tensor *values)
{
    if (!constraint->axis.rank)
        return mr_op_relu(values);
    mr_tensor *norms = norms_along(values, constraint->axis);
    mr_tensor *wanted = constraint->max_value > 0
                            ? mr_op_clip(norms, constraint->min_value, constraint->max_value)
                            : mr_op_scalar(norms, 1);
    double rate = constraint->rate.set ? constraint->rate.value : 1;
    if (rate < 1)
        wanted = mr_op_add(mr_op_affine(wanted, rate, 0), mr_op_affine(norms, 1 - rate, 0));
    return mr_op_multiply(values, mr_op_divide(wanted, mr_op_affine(norms, 1, 1e-7)));
}
