/* Remembering how examples were prepared, so that new ones can be prepared the same way. */
#ifndef MILLRACE_PREPROCESSING_H
#define MILLRACE_PREPROCESSING_H

#include <millrace/images.h>

/* Versioned JSON that lists the built-in stages which a new example needs: a table's columns, decoding,
 * sizes, scaling, the vocabulary. Callbacks, augmentation and stages for labels are not in it. It lasts as
 * long as the dataset. NULL if there are no such stages. */
MR_API const char *mr_dataset_preprocessing(mr_dataset *dataset);

/* Makes a source's raw examples ready for a model: decodes images, tokenizes text, encodes named columns, and
 * leaves other arrays as they are unless a setting asks for more. A setting comes from its option here, else
 * from `preprocessing`, else from `input_shape`. A file from mr_iterator_write gets only the steps that it
 * lacks.
 *
 * A pretrained text model's preprocessing gives int32 "inputs/input_ids", with "inputs/attention_mask" and
 * any "inputs/token_type_ids" for an encoder, or the next tokens "y" and their float32 "weight" for a
 * language model. They are padded with zeros to one of a few lengths, and a batch to its longest. Plain text
 * files are tokenized now, and packed into sequences of the length. */
typedef struct mr_dataset_prepare_options {
    size_t struct_size;
    mr_dataset *dataset;
    const char *preprocessing; /* from mr_dataset_preprocessing, or NULL */
    mr_shape input_shape; /* the model's, for one example: an image's size and channels, a text's length */
    int channels, height, width;
    mr_interpolation interpolation;
    mr_fit fit;
    mr_optional antialias, scale, offset;
    const char *convention; /* as for mr_dataset_normalize */
    int length; /* in tokens. Default: the model's, or the longest text's up to 256 words or 1,024 others */
    int max_tokens; /* of a vocabulary that is learned. Default: 20,000 */
    /* Moderate random stages, put in before values are scaled: flip, flip-vertical, crop, rotate, shift,
     * zoom, shear, brightness, contrast, saturation, hue, randaugment, erase. */
    const char *const *augment;
    const char *const *embedded; /* these two as for mr_dataset_encode_columns, if that has to learn */
    const char *const *hashed;
    int window, horizon, stride; /* as for mr_dataset_window. The stride is not remembered */
    const char *tokens;     /* as for mr_dataset_tokenize. It is an error if `preprocessing` has others */
    int64_t embedding_rows; /* the model's: the default max_tokens, with a warning if words are lost to it */
    bool skip_bad; /* among the rows that windows are made of, which a later mr_dataset_skip_bad cannot reach
                    */
} mr_dataset_prepare_options;
MR_API mr_dataset *mr_dataset_prepare_ex(const mr_dataset_prepare_options *options);
#define mr_dataset_prepare(...) MR_CALL(mr_dataset_prepare, .dataset = __VA_ARGS__)

#endif
