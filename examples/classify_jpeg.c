/* Turns a JPEG's bytes into a class name. The saved model knows its classes and how to prepare a photo. */
#include <millrace/millrace.h>

#include <stdio.h>

int main(int argc, char **argv)
{
    FILE *file = argc == 3 ? fopen(argv[2], "rb") : NULL;
    if (!file)
        return fputs("usage: classify_jpeg MODEL.keras PHOTO.jpg\n", stderr), 2;
    static char bytes[64 << 20];
    size_t size = fread(bytes, 1, sizeof bytes, file);
    fclose(file);

    mr_context *mr = mr_context_new();
    mr_model *model = mr_model_load(mr, argv[1], .skip_optimizer_state = true);
    mr_dataset *photo = mr_dataset_strings(mr, MR_NAMES(bytes), 1, &size);
    photo = mr_dataset_batch(mr_dataset_prepare(photo, mr_model_preprocessing(model)), 1);

    const mr_prediction *best = mr_predictions_next(mr_predict(mr_estimator_new(model), .dataset = photo));
    if (best && best->class_name)
        printf("%s (%.1f%%)\n", best->class_name, 100 * best->score);
    else if (best)
        mr_error_raise(mr, "%s does not know its classes' names; train it on a folder of classes", argv[1]);
    return mr_context_finish(mr);
}
