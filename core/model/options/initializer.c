/* Keras's initializers: the first values of weights. */
#include "core/model/options/initializer.h"

#include "core/base/random.h"
#include "core/base/text/json.h"
#include "core/base/text/text.h"

typedef enum distribution {
    CONSTANT,
    UNIFORM,
    NORMAL,
    TRUNCATED,
    ORTHOGONAL,
    FORGET_GATE
} distribution;

typedef struct initializer {
    const char *name, *class_name;
    distribution distribution;
    double scale;    /* the value, limit or deviation; with a fan, the variance times that fan */
    const char *fan; /* as VarianceScaling's mode */
} initializer;

static const initializer initializers[] = {
    {"zeros", "Zeros", CONSTANT, 0, NULL},
    {"ones", "Ones", CONSTANT, 1, NULL},
    {"uniform", "RandomUniform", UNIFORM, 0.05, NULL},
    {"random_uniform", "RandomUniform", UNIFORM, 0.05, NULL},
    {"random_normal", "RandomNormal", NORMAL, 0.05, NULL},
    {"truncated_normal", "TruncatedNormal", TRUNCATED, 0.05, NULL},
    {"glorot_uniform", "GlorotUniform", UNIFORM, 1, "fan_avg"},
    {"glorot_normal", "GlorotNormal", TRUNCATED, 1, "fan_avg"},
    {"he_uniform", "HeUniform", UNIFORM, 2, "fan_in"},
    {"he_normal", "HeNormal", TRUNCATED, 2, "fan_in"},
    {"lecun_uniform", "LecunUniform", UNIFORM, 1, "fan_in"},
    {"lecun_normal", "LecunNormal", TRUNCATED, 1, "fan_in"},
    {"orthogonal", "Orthogonal", ORTHOGONAL, 1, NULL},
    {"unit_forget_bias", "", FORGET_GATE, 1, NULL}, /* an LSTM's bias: ones in its second quarter */
};

static const initializer *find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(initializers); i++)
        if (text_equal(name, initializers[i].name) || text_equal(name, initializers[i].class_name))
            return &initializers[i];
    return NULL;
}

const char *initializer_find(const char *name)
{
    const initializer *found = name && *name ? find(name) : NULL;
    return found ? found->name : NULL;
}

const char *initializer_at(size_t index)
{
    return index < COUNT_OF(initializers) ? initializers[index].name : NULL;
}

/* Old files spell out the named initializers as a VarianceScaling. */
static const char *name_of_scaling(const json_t *config)
{
    bool uniform = text_equal(json_string_at(config, "distribution"), "uniform");
    for (const initializer *row = initializers; row < initializers + COUNT_OF(initializers); row++)
        if (row->fan && text_equal(row->fan, json_string_at(config, "mode")) &&
            row->scale == json_number_value(json_object_get(config, "scale")) &&
            uniform == (row->distribution == UNIFORM))
            return row->name;
    return NULL;
}

const char *initializer_name(const json_t *given)
{
    const char *name =
        json_string_value(json_is_string(given) ? given : json_object_get(given, "class_name"));
    return text_equal(name, "VarianceScaling") ? name_of_scaling(json_object_get(given, "config"))
                                               : initializer_find(name);
}

/* The limit of a uniform distribution, or the deviation of a normal one before it is truncated. */
static double spread(const initializer *rule, mr_shape shape)
{
    if (!rule->fan)
        return rule->scale;
    double size = (double)mr_shape_size(shape);
    double fan_in = shape.rank < 2 ? size : size / (double)shape.dims[shape.rank - 1];
    double fan_out = shape.rank < 2 ? size : size / (double)shape.dims[shape.rank - 2];
    double variance = rule->scale / (text_equal(rule->fan, "fan_in") ? fan_in : (fan_in + fan_out) / 2);
    const double truncated_deviation = 0.87962566103423978; /* of a unit normal cut off at 2 */
    return rule->distribution == UNIFORM ? sqrt(3 * variance) : sqrt(variance) / truncated_deviation;
}

static double draw(distribution kind, random_stream *stream)
{
    if (kind == CONSTANT)
        return 1;
    if (kind == UNIFORM)
        return 2 * random_uniform(stream) - 1;
    double value = random_normal(stream);
    while (kind == TRUNCATED && fabs(value) > 2)
        value = random_normal(stream);
    return value;
}

static double dot(const double *a, const double *b, size_t length)
{
    double sum = 0;
    for (size_t i = 0; i < length; i++)
        sum += a[i] * b[i];
    return sum;
}

/* Gram-Schmidt on normal vectors, which become the rows or the columns, whichever are fewer. */
static bool fill_orthogonal(error_state *error, mr_shape shape, random_stream *stream, float *values)
{
    size_t columns = shape.rank ? (size_t)shape.dims[shape.rank - 1] : 1;
    size_t rows = (size_t)mr_shape_size(shape) / columns;
    size_t count = rows < columns ? rows : columns;
    size_t length = rows < columns ? columns : rows;
    double *vectors = memory_allocate(error, count * length, sizeof *vectors);
    for (size_t n = 0; vectors && n < count; n++) {
        double *next = vectors + n * length;
        for (size_t i = 0; i < length; i++)
            next[i] = random_normal(stream);
        for (const double *earlier = vectors; earlier < next; earlier += length) {
            double overlap = dot(next, earlier, length);
            for (size_t i = 0; i < length; i++)
                next[i] -= overlap * earlier[i];
        }
        double norm = sqrt(dot(next, next, length));
        for (size_t i = 0; i < length; i++) {
            next[i] /= norm;
            values[rows < columns ? n * columns + i : i * columns + n] = (float)next[i];
        }
    }
    memory_free(vectors);
    return !error->code;
}

bool initializer_fill(error_state *error, const char *name, mr_shape shape, uint64_t key, float *values)
{
    const initializer *rule = find(name);
    random_stream stream = {.key = key};
    if (rule->distribution == ORTHOGONAL)
        return fill_orthogonal(error, shape, &stream, values);
    int64_t size = mr_shape_size(shape);
    double scale = spread(rule, shape);
    for (int64_t i = 0; i < size; i++)
        values[i] = rule->distribution == FORGET_GATE ? (float)(4 * i / size == 1)
                                                      : (float)(scale * draw(rule->distribution, &stream));
    return true;
}
