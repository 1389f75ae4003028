/* From a SOURCE and the flags to batches. */
#include "source.h"

#include "augment.h"
#include "sentences.h"

enum {
    USUAL_BATCH_SIZE = 32
};

mr_dataset *source_open(mr_context *mr, const flags *given, const char *path, source_defaults model)
{
    if (given->masks)
        return mr_dataset_masks(mr, path, given->masks, model.preprocessing, given->class_names,
                                model.pixel_classes);
    mr_dataset *sentences = sentences_open(mr, given, path, model.preprocessing);
    if (sentences)
        return sentences;
    return mr_dataset_open(mr, path, .features = given->features, .text = given->text, .label = given->label,
                           .preprocessing = model.preprocessing, .encoding = given->encoding,
                           .text_pair = given->text_pair, .ignore = given->ignore, .id = given->id,
                           .columns = model.encodes_columns || given->encode || given->embed || given->hash,
                           .categories = given->categories, .date_order = given->date_order,
                           .no_header = given->no_header, .series = given->series,
                           .is_series = given->window > 0);
}

static mr_dataset *prepare(const flags *given, mr_dataset *data, source_defaults model,
                           const char *const *augment)
{
    return mr_dataset_prepare(
        data, model.preprocessing, .input_shape = model.input_shape, .channels = (int)given->channels,
        .height = given->image_size.height, .width = given->image_size.width,
        .interpolation = (mr_interpolation)given->interpolation, .fit = (mr_fit)given->fit,
        .antialias = given->antialias, .scale = given->rescale, .offset = given->offset,
        .convention = given->preprocess, .length = (int)given->sequence_length,
        .max_tokens = (int)given->max_tokens, .embedding_rows = model.max_tokens, .tokens = given->tokens,
        .embedded = given->embed, .hashed = given->hash, .window = (int)given->window,
        .horizon = (int)given->horizon, .stride = (int)given->stride, .augment = augment);
}

mr_dataset *source_batches(mr_context *mr, const flags *given, mr_dataset *source, source_defaults model,
                           source_use use)
{
    bool learns = use == SOURCE_TRAINING || use == SOURCE_INSPECTION;
    bool is_validation = use == SOURCE_VALIDATION;
    mr_dataset *data = source;
    if (given->validation_split.set && use != SOURCE_EVALUATION)
        data = mr_dataset_split(data, given->validation_split.value, .validation = is_validation,
                                .stratify = given->stratify, .by_time = given->window > 0);
    else if (given->stratify)
        mr_error_raise(mr, "--stratify needs --validation-split");
    augmentations wanted = augmentations_named(mr, learns ? given->augment : NULL);
    data = prepare(given, data, model, wanted.of_examples);
    if (!learns && !model.preprocessing && mr_dataset_vocabulary_size(data))
        mr_error_raise(
            mr, "the data is text, but the model remembers no vocabulary; give it token ids in an HDF5 "
                "or .npz file, or train it on text with millrace");
    if (given->skip_bad)
        data = mr_dataset_skip_bad(data);
    if (!is_validation && (given->shuffle.set ? given->shuffle.value != 0 : use == SOURCE_TRAINING))
        data = mr_dataset_shuffle(data);
    int64_t batch_size = given->batch_size  ? given->batch_size
                         : model.batch_size ? model.batch_size
                                            : USUAL_BATCH_SIZE;
    bool drops_remainder = given->drop_remainder && !is_validation;
    data = given->bucket ? sentences_bucket(mr, data, model, batch_size, drops_remainder)
                         : mr_dataset_batch(data, batch_size, drops_remainder);
    data = augment_batches(data, &wanted);
    if (given->prefetch)
        data = mr_dataset_prefetch(data, (int)given->prefetch);
    return use == SOURCE_TRAINING ? mr_dataset_repeat(data, MR_FOREVER) : data;
}
