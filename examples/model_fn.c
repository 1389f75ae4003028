/* A model written as a model_fn: layers, variables of its own, a loss and a metric, and no gradient code. */
#include "spiral.h"

#include <stdio.h>

static void classifier(mr_builder *builder, void *user_data)
{
    (void)user_data;
    mr_context *mr = mr_builder_context(builder);
    mr_tensor *points = mr_feature(builder, "x");

    /* A statistic that is not learned by gradients: the running mean of the points. */
    mr_tensor *centre = mr_variable(builder, "centre", MR_SHAPE(2), "zeros", .non_trainable = true);
    mr_assign(builder, centre,
              mr_op_add(mr_op_affine(centre, 0.9, 0), mr_op_affine(mr_op_mean(points, 0), 0.1, 0)));

    mr_tensor *waves = mr_apply(builder, mr_dense(mr, 64, .name = "waves"), mr_op_subtract(points, centre));
    mr_tensor *weights = mr_variable(builder, "weights", MR_SHAPE(64, 2));
    mr_tensor *logits = mr_op_matmul(mr_op_sin(mr_op_affine(waves, 4, 0)), weights);
    mr_add_prediction(builder, "probabilities", mr_op_softmax(logits, -1));
    if (mr_builder_mode(builder) == MR_PREDICT)
        return;

    mr_tensor *arms = mr_label(builder, "y");
    mr_tensor *likelihood = mr_op_multiply(mr_op_one_hot(arms, 2), mr_op_log_softmax(logits, -1));
    mr_add_loss(builder, mr_op_negative(mr_op_sum(likelihood, -1)));
    mr_add_metric(builder, "accuracy", mr_op_equal(mr_op_argmax(logits, -1), arms));
}

int main(void)
{
    mr_context *mr = mr_context_new();
    mr_model *model = mr_model_from_fn(mr, classifier, NULL);
    mr_model_compile(model, .optimizer = mr_adam(mr, 0.01));
    mr_estimator *estimator = mr_estimator_new(model);
    mr_train(estimator, spiral, .epochs = 20);
    const mr_scores *scores = mr_evaluate(estimator, spiral);
    if (scores)
        printf("accuracy %.3f\n", mr_score(scores, "accuracy"));
    return mr_context_finish(mr);
}
