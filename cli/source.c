/* From a SOURCE and the flags to batches. */
#include "source.h"

#include "augment.h"
#include "sentences.h"

#include <stdlib.h>

enum {
    USUAL_BATCH_SIZE = 32
};

/* Embedded and hashed columns are categories too, whose ids would lose digits as numbers. Free the list. */
static const char **categories_of(mr_context *mr, const flags *given)
{
    const char **const lists[] = {given->categories, given->embed, given->hash};
    size_t count = 0;
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++)
        for (const char **name = lists[i]; name && *name; name++)
            count++;
    const char **all = count ? calloc(count + 1, sizeof *all) : NULL, **next = all;
    if (count && !all)
        mr_error_raise(mr, "out of memory");
    for (size_t i = 0; all && i < sizeof lists / sizeof *lists; i++)
        for (const char **name = lists[i]; name && *name; name++)
            *next++ = *name;
    return all;
}

mr_dataset *source_open(mr_context *mr, const flags *given, const char *path, source_defaults model)
{
    if (given->masks)
        return mr_dataset_masks(mr, path, given->masks, model.preprocessing, given->class_names,
                                model.pixel_classes);
    mr_dataset *sentences = sentences_open(mr, given, path, model.preprocessing);
    if (sentences)
        return sentences;
    const char **categories = categories_of(mr, given);
    mr_dataset *source = mr_dataset_open(
        mr, path, .features = given->features, .text = given->text, .label = given->label,
        .preprocessing = model.preprocessing, .encoding = given->encoding, .text_pair = given->text_pair,
        .ignore = given->ignore, .id = given->id, .columns = model.encodes_columns || given->encode,
        .categories = categories, .date_order = given->date_order, .no_header = given->no_header,
        .series = given->series, .is_series = given->window > 0);
    free(categories);
    return source;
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
        .horizon = (int)given->horizon, .stride = (int)given->stride, .skip_bad = given->skip_bad,
        .augment = augment);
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
                         : mr_dataset_batch(data, batch_size, drops_remainder,
                                            .padded = mr_dataset_vocabulary_size(data) > 0);
    data = augment_batches(data, &wanted);
    if (given->prefetch)
        data = mr_dataset_prefetch(data, (int)given->prefetch);
    return use == SOURCE_TRAINING ? mr_dataset_repeat(data, MR_FOREVER) : data;
}
