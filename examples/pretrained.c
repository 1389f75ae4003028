/* Loads a trained Keras model, predicts with it, trains it further, evaluates it and saves it. On a device
 * that compiles kernels, such as opencl:0, a second run finds them in the cache. */
#include <millrace/millrace.h>

#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    if (argc < 5)
        return fputs("usage: pretrained MODEL.h5 DATA OUT.keras CACHE_FOLDER [DEVICE [STEPS]]\n", stderr), 2;
    mr_context *mr = mr_context_new();
    mr_model *model = mr_model_load(mr, argv[1]); /* with its loss, its metrics and its optimizer's state */
    mr_estimator *estimator =
        mr_estimator_new(model, .device = argc > 5 ? argv[5] : "cpu", .executable_cache = argv[4]);
    mr_dataset *examples = mr_dataset_prepare(mr_dataset_open(mr, argv[2]), mr_model_preprocessing(model));
    mr_dataset *batches = mr_dataset_batch(examples, 32);

    mr_estimator_compile(estimator, MR_PREDICT, .dataset = batches);
    const mr_prediction *first = mr_predictions_next(mr_predict(estimator, .dataset = batches));
    if (first)
        printf("%s: class %ld, with a score of %.3f\n", first->origin, (long)first->class_index,
               first->score);

    mr_dataset *endless = mr_dataset_repeat(mr_dataset_shuffle(examples), MR_FOREVER);
    const mr_train_result *result = mr_train(estimator, .dataset = mr_dataset_batch(endless, 32),
                                             .steps = argc > 6 ? strtol(argv[6], NULL, 10) : 100);
    if (result && result->cache != MR_CACHE_OFF)
        printf("The kernels were %s\n", result->cache == MR_CACHE_HIT ? "in the cache" : "compiled");

    const mr_scores *scores = mr_evaluate(estimator, .dataset = batches);
    if (scores)
        printf("After %ld steps the loss is %.4f\n", (long)scores->global_step, mr_score(scores, "loss"));
    mr_model_save(model, argv[3]);
    return mr_context_finish(mr);
}
