/* Choosing a built-in network's outputs, loss and metrics from the labels. */
#include "estimator/built_in/built_in.h"

#include "core/base/text/text.h"
#include "core/training/training.h"
#include "data/engine/dataset.h"

#include <millrace/layers.h>

#include <math.h>

#define LEAST_DEVIATION 1e-6 /* that a Normalization layer multiplies by as it is */
#define MOST_DEVIATION 1e15  /* whose square float32 holds with room to spare */

enum {
    MOST_PLAIN_CLASSES = 20, /* more whole numbers than these are doubted */
    MOST_CLASSES = 100,
    MOST_SERIES_CLASSES = 10,
    WIDEST_MEAN_GAP = 10, /* between the numbers of classes */
};

static const loss_type *type_of(const char *loss)
{
    return loss ? (const loss_type *)component_type_find(&loss_family, loss) : NULL;
}

static bool loss_is(const char *loss, const char *const *names)
{
    return type_of(loss) && text_is_among(type_of(loss)->base.names[0], names);
}

static bool loss_takes(const char *loss, output_kind kind)
{
    return type_of(loss) && type_of(loss)->takes == kind;
}

/* Whether each output is a yes or no of its own. */
static bool loss_is_binary(const char *loss)
{
    return loss_is(
        loss, MR_NAMES(MR_BINARY_CROSSENTROPY, MR_BINARY_FOCAL_CROSSENTROPY, MR_HINGE, MR_SQUARED_HINGE));
}

static bool loss_needs_positives(const char *loss)
{
    return loss_is(loss, MR_NAMES(MR_POISSON, MR_MEAN_SQUARED_LOGARITHMIC_ERROR));
}

static bool refuse(const fitting *self, const char *cause)
{
    return FAIL(self->plan.memory->error, MR_BAD_DATA, "%s: %s",
                dataset_first_source(self->options->dataset)->name, cause);
}

/* Margins have no activation, and one of them divides two classes at 0. */
static objective for_scores(const char *loss, int outputs)
{
    bool is_binary = loss_is_binary(loss);
    if (loss_takes(loss, OUTPUT_MARGIN))
        return (objective){outputs, "linear", loss, .metrics = {is_binary ? NULL : "accuracy"}};
    if (is_binary)
        return (objective){outputs, "sigmoid", loss,
                           .metrics = {outputs > 1 ? "binary_accuracy" : "accuracy", "auc"}};
    return (objective){outputs, "softmax", loss, .metrics = {"accuracy"}};
}

static bool for_classes(const fitting *self, int classes, bool are_rows, objective *chosen)
{
    const char *loss = self->options->loss;
    if (classes < 2)
        return refuse(self, "all the examples are of one class, so there is nothing to tell apart");
    if (loss_is_binary(loss) && classes > 2 && !are_rows)
        return refuse(self,
                      arena_format(self->plan.memory,
                                   "the loss %s tells two classes apart, but there are %d; leave it out",
                                   loss, classes));
    bool has_one_output =
        classes == 2 && !are_rows && (loss ? loss_is_binary(loss) : !self->network->labels_pixels);
    const char *usual = has_one_output ? MR_BINARY_CROSSENTROPY
                        : are_rows     ? MR_CATEGORICAL_CROSSENTROPY
                                       : MR_SPARSE_CATEGORICAL_CROSSENTROPY;
    *chosen = for_scores(loss ? loss : usual, has_one_output ? 1 : classes);
    return true;
}

static bool for_pixels(const fitting *self, const label_survey *found, objective *chosen)
{
    if (found->misfit || loss_takes(self->options->loss, OUTPUT_QUANTITY))
        return refuse(self, "unet gives each pixel a class, so it needs masks of whole numbers from 0, and a "
                            "loss for classes");
    int classes = found->are_named ? (int)found->classes.count : (int)found->highest + 1;
    if (!for_classes(self, classes, false, chosen))
        return false;
    chosen->metrics[chosen->metrics[0] != NULL] = "mean_iou";
    return true;
}

/* The windows of a table's encoded columns begin with the targets' own past. */
static int count_past_targets(const fitting *self, int outputs)
{
    mr_dataset *dataset = self->options->dataset;
    int horizon = inputs_horizon(dataset);
    return horizon && inputs_are_encoded(dataset) && !dataset_has_maps(dataset) ? outputs / horizon : 0;
}

/* The mean and the deviation are the training examples' alone. */
static bool for_quantities(const fitting *self, const label_survey *whole, objective *chosen)
{
    const char *loss = self->options->loss ? self->options->loss : MR_MEAN_SQUARED_ERROR;
    label_survey found;
    if (type_of(loss) && !loss_takes(loss, OUTPUT_QUANTITY))
        return refuse(self,
                      arena_format(self->plan.memory,
                                   "the labels are a quantity, but the loss %s is for classes; leave it out",
                                   loss));
    if (loss_needs_positives(loss) && whole->lowest < 0)
        return refuse(self,
                      arena_format(self->plan.memory,
                                   "the loss %s takes no label below 0, but there is %g; choose another",
                                   loss, whole->lowest));
    if (!label_survey_take(self->plan.memory, self->options->dataset, true, &found))
        return false;
    *chosen = (objective){(int)mr_shape_size(found.shape), loss_needs_positives(loss) ? "softplus" : "linear",
                          loss, .metrics = {"mae"}, .targets = found.targets};
    chosen->past_targets = loss_needs_positives(loss) ? 0 : count_past_targets(self, chosen->outputs);
    return true;
}

static bool for_rows(const fitting *self, const label_survey *found, objective *chosen)
{
    const char *loss = self->options->loss;
    bool are_choices = text_equal(found->row_loss, MR_CATEGORICAL_CROSSENTROPY) ||
                       (text_equal(found->row_loss, MR_BINARY_CROSSENTROPY) && (found->are_whole || loss));
    if (!are_choices)
        return for_quantities(self, found, chosen);
    *chosen = for_scores(loss ? loss : found->row_loss, (int)found->row_size);
    return true;
}

/* Prices and counts are whole numbers too. A loss for classes settles it. */
static bool look_like_quantity(const fitting *self, const label_survey *found)
{
    size_t count = found->classes.count;
    if (self->options->loss)
        return false;
    if (self->options->dataset->is.is_windowed)
        return count > MOST_SERIES_CLASSES;
    bool lie_apart = found->highest - found->lowest > WIDEST_MEAN_GAP * (double)count;
    return count > MOST_CLASSES || (count > MOST_PLAIN_CLASSES && lie_apart) ||
           labels_hardly_repeat(found, MOST_SERIES_CLASSES);
}

static bool for_whole_numbers(const fitting *self, label_survey *found, objective *chosen)
{
    size_t count = found->classes.count;
    bool is_quantity = look_like_quantity(self, found);
    bool is_doubtful = !self->options->loss && (is_quantity || count > MOST_PLAIN_CLASSES);
    mr_log(self->plan.context, is_doubtful ? MR_LOG_WARNING : MR_LOG_INFO,
           "the labels are %zu different whole numbers from %.0f to %.0f, and are taken for %s", count,
           found->lowest, found->highest,
           is_quantity ? "a quantity; for classes, give --loss " MR_SPARSE_CATEGORICAL_CROSSENTROPY
           : count > 2 && !self->options->loss ? "classes; for a quantity, give --loss mse"
                                               : "classes");
    if (is_quantity)
        return for_quantities(self, found, chosen);
    if (!for_classes(self, (int)count, false, chosen) || !LIST_PUSH(self->plan.memory, &found->classes, NULL))
        return false;
    chosen->class_names = found->classes.items;
    return true;
}

/* The source has every class, and is cheaper to read, unless a stage makes other labels of its own. */
static mr_dataset *dataset_to_survey(const fitting *self, mr_shape shape)
{
    mr_dataset *dataset = self->options->dataset, *source = self->options->source;
    if (!source || mr_dataset_class_count(dataset) || dataset_has_maps(dataset))
        return dataset;
    const mr_array *y = mr_element_find(mr_dataset_peek(source), "y");
    return y && y->dtype != MR_BYTES && shape_equal(labels_shape(source), shape) ? source : dataset;
}

static bool check_shape(const fitting *self, mr_shape shape)
{
    bool are_masks = shape.rank == 2 || (shape.rank == 3 && shape.dims[2] == 1);
    if (self->network->labels_pixels)
        return are_masks || refuse(self, "unet needs a mask for each image, with a class in each pixel; give "
                                         "--masks FOLDER, or use convnet to classify whole images");
    return shape.rank <= 1 || mr_shape_size(shape) == 1 ||
           refuse(self, "a label must be a number or a row of them; for masks, use unet");
}

bool objective_choose(const fitting *self, objective *chosen)
{
    mr_dataset *dataset = self->options->dataset;
    mr_shape shape = labels_shape(dataset);
    bool wants_quantity = !self->network->labels_pixels && loss_takes(self->options->loss, OUTPUT_QUANTITY);
    label_survey found;
    if (!check_shape(self, shape) ||
        !label_survey_take(self->plan.memory, dataset_to_survey(self, shape), wants_quantity, &found))
        return false;
    if (self->network->labels_pixels)
        return for_pixels(self, &found, chosen);
    if (found.are_named)
        return for_classes(self, (int)found.classes.count, mr_shape_size(shape) > 1, chosen);
    if (found.row_size)
        return for_rows(self, &found, chosen);
    return found.is_quantity ? for_quantities(self, &found, chosen) : for_whole_numbers(self, &found, chosen);
}

/* A target that never varies is measured by its own size. */
static double deviation_of(moments target)
{
    return target.variance > 0 ? sqrt(target.variance) : target.mean != 0 ? fabs(target.mean) : 1;
}

/* The unit in which a Normalization layer can hold the targets' statistics. */
static double unit_of(const objective *chosen)
{
    double least = INFINITY, most = 0;
    for (int i = 0; i < chosen->outputs; i++) {
        least = fmin(least, deviation_of(chosen->targets[i]));
        most = fmax(most, deviation_of(chosen->targets[i]));
    }
    return least < LEAST_DEVIATION || most > MOST_DEVIATION ? least : 1;
}

/* The statistics are weights, so that a resumed run keeps its own. An output that is kept positive is only
 * multiplied, by the mean. */
static mr_symbol *in_own_units(mr_context *mr, const objective *chosen, mr_symbol *standardized)
{
    double unit = unit_of(chosen);
    mr_layer *layer = mr_normalization(mr, .invert = true, .name = unit == 1 ? "prediction" : "targets");
    mr_symbol *output = mr_call(layer, standardized);
    float *means = output ? weight_storage(layer->weights.items[0]) : NULL;
    float *variances = means ? weight_storage(layer->weights.items[1]) : NULL;
    if (!variances)
        return NULL;
    bool is_positive = loss_needs_positives(chosen->loss);
    for (int i = 0; i < chosen->outputs; i++) {
        moments target = chosen->targets[i];
        double scale = (is_positive ? target.mean : deviation_of(target)) / unit;
        means[i] = is_positive ? 0 : (float)(target.mean / unit);
        variances[i] = (float)(scale * scale);
    }
    layer->weights.items[0]->is_adapted = layer->weights.items[1]->is_adapted = true;
    return unit == 1 ? output : mr_call(mr_rescaling(mr, unit, .name = "prediction"), output);
}

static void scale_loss(arena *memory, mr_model *model, const objective *chosen)
{
    double *scales = arena_allocate(memory, (size_t)chosen->outputs, sizeof *scales);
    for (int i = 0; scales && i < chosen->outputs; i++)
        scales[i] = deviation_of(chosen->targets[i]);
    if (scales)
        signature_set_target_scales(model, (mr_numbers){(size_t)chosen->outputs, scales});
}

mr_model *objective_finish(fitting *self, const objective *chosen, mr_symbol *scores)
{
    mr_context *mr = self->plan.context;
    mr_symbol *output =
        mr_call(mr_activation(mr, chosen->activation, .name = chosen->targets ? NULL : "prediction"), scores);
    if (chosen->targets)
        output = in_own_units(mr, chosen, output);
    if (!output || !LIST_PUSH(self->plan.memory, &self->entrances, NULL))
        return NULL;
    mr_model *model = mr_functional(self->entrances.items, MR_SYMBOLS(output));
    if (mr_model_compile(model, mr_adam(mr, self->network->learning_rate), chosen->loss, chosen->metrics) !=
        MR_OK)
        return NULL;
    if (!chosen->metrics[0])
        mr_model_add_metric(model, "binary_accuracy", .name = "accuracy", .threshold = MR_SET(0));
    if (chosen->targets)
        scale_loss(self->plan.memory, model, chosen);
    mr_model_set_class_names(model, chosen->class_names);
    return object_ready(model) ? model : NULL;
}
