/* Telling what kind of source a path is, by its content. */
#include "core/base/text/json.h"
#include "core/context/context.h"
#include "core/storage/hdf5/hdf5.h"
#include "core/storage/zip.h"
#include "data/arrays/formats.h"
#include "data/codecs/codec.h"
#include "data/columns/encode.h"
#include "data/preprocessing/compare.h"
#include "data/records/records.h"
#include "data/sources/byte_file.h"
#include "data/sources/encoding.h"
#include "data/sources/files.h"
#include "data/sources/folder.h"
#include "data/sources/lines.h"
#include "data/sources/tfrecord.h"
#include "data/tables/json_lines.h"
#include "data/tables/list.h"
#include "data/tables/table.h"

#include <string.h>

static bool is_image(const void *head, size_t size)
{
    return codec_recognizes(head, size);
}

static mr_dataset *image_source(mr_context *mr, const char *path)
{
    return mr_dataset_image_files(mr, &path, 1);
}

/* TFRecord is first because its signature is a checksum, and its first bytes can look like any other's. */
static const struct format {
    bool (*has_signature)(const void *head, size_t size);
    mr_dataset *(*open)(mr_context *mr, const char *path);
    bool may_be_gzip, holds_arrays;
} formats[] = {
    {tfrecord_has_signature, mr_dataset_tfrecord, true, false},
    {hdf5_has_signature, hdf5_source, false, true},
    {zip_has_signature, npz_source, false, true},
    {npy_has_signature, npy_source, true, true},
    {idx_has_signature, mr_dataset_idx, true, false},
    {is_image, image_source, false, false},
};

typedef struct head {
    uint8_t bytes[HDF5_HEAD_SIZE];
    size_t size;
    bool is_gzip;
} head;

/* NULL on failure, and for a file that has no signature. */
static const struct format *format_of(error_state *error, const char *path, bool unpacks, head *first)
{
    enum {
        UNPACKED_BYTES = 12 /* all that the formats which may be gzip need */
    };
    byte_file *file = byte_file_open(error, path, unpacks);
    first->is_gzip = file && file->is_compressed;
    bool done =
        file && byte_file_read_some(error, file, 0, first->bytes,
                                    first->is_gzip ? UNPACKED_BYTES : sizeof first->bytes, &first->size);
    byte_file_close(file);
    if (done && !first->size)
        done = FAIL(error, MR_BAD_DATA, "%s: the file is empty; fetch it again", path);
    for (const struct format *known = formats; done && known < formats + COUNT_OF(formats); known++)
        if (known->has_signature(first->bytes, first->size) && (known->may_be_gzip || !first->is_gzip))
            return known;
    return done && !unpacks ? format_of(error, path, true, first) : NULL;
}

mr_dataset *mr_dataset_array_file(mr_context *mr, const char *path)
{
    if (!path || !object_ready(mr))
        return dataset_refuse(mr, "a source needs a path, and it is NULL");
    head first;
    const struct format *format = format_of(&mr->error, path, false, &first);
    if (format && format->holds_arrays)
        return format->open(mr, path);
    error_set(&mr->error, MR_BAD_DATA, "%s: this is not an HDF5, .npz or .npy file; check the path", path);
    return NULL;
}

static bool has_table_suffix(const char *path)
{
    return file_has_suffix(path, ".csv") || file_has_suffix(path, ".tsv");
}

/* Whatever is said to be text, by its reader, its mark or its name, is refused as text if it is none. */
static bool is_text(const mr_dataset_open_options *options, const head *first)
{
    if (has_table_suffix(options->path))
        return true;
    return !first->is_gzip &&
           (encoding_of(first->bytes, first->size, options->encoding).name ||
            file_has_suffix(options->path, ".txt") || !memchr(first->bytes, 0, first->size));
}

static table_use use_of(const json_t *transforms)
{
    const json_t *subwords = remembered_find(transforms, "subwords");
    if (!subwords)
        return TABLE_FOR_ANY_MODEL;
    return json_is_true(json_object_get(subwords, "predicts_next")) ? TABLE_FOR_LANGUAGE_MODEL
                                                                    : TABLE_FOR_ENCODER;
}

static mr_dataset_table_options table_options_of(const mr_dataset_open_options *open)
{
    return (mr_dataset_table_options){.struct_size = sizeof(mr_dataset_table_options),
                                      .context = open->context,
                                      .path = open->path,
                                      .features = open->features,
                                      .text = open->text,
                                      .label = open->label,
                                      .encoding = open->encoding,
                                      .text_pair = open->text_pair,
                                      .ignore = open->ignore,
                                      .id = open->id,
                                      .columns = open->columns,
                                      .categories = open->categories,
                                      .date_order = open->date_order,
                                      .no_header = open->no_header,
                                      .series = open->series,
                                      .is_series = open->is_series};
}

typedef enum table_format {
    AS_CSV,
    AS_JSON_LINES,
    AS_TFRECORD,
} table_format;

static mr_dataset *open_table(const mr_dataset_open_options *options, const json_t *transforms,
                              table_format format)
{
    arena memory = {.error = &options->context->error};
    table_request request = {table_options_of(options), options->label != NULL, use_of(transforms),
                             .is_json = format == AS_JSON_LINES};
    table_request_recall(&memory, &request, remembered_find(transforms, "table"));
    request.unused = encode_columns_unused(&memory, remembered_find(transforms, "encode_columns"));
    records_request records = {request, remembered_find(transforms, "tfrecord")};
    mr_dataset *table = format == AS_TFRECORD                                    ? records_source(&records)
                        : request.is_json && json_lines_hold_only_text(&request) ? json_lines_source(&request)
                                                                                 : table_source(&request);
    arena_free(&memory);
    return table;
}

static bool is_json_lines(const char *path, const head *first)
{
    return file_has_suffix(path, ".jsonl") || file_has_suffix(path, ".ndjson") ||
           file_has_suffix(path, ".json") ||
           (!has_table_suffix(path) && json_lines_has_signature(first->bytes, first->size));
}

/* The flag of an option that only a table takes, or NULL. */
static const char *table_flag_of(const mr_dataset_open_options *options)
{
    return options->ignore       ? "--ignore"
           : options->id         ? "--id"
           : options->categories ? "--categories"
           : options->date_order ? "--date-order"
           : options->series     ? "--series"
           : options->no_header  ? "--no-header"
                                 : NULL;
}

static mr_dataset *as_no_table(const mr_dataset_open_options *options, mr_dataset *source)
{
    const char *flag = table_flag_of(options);
    return flag ? dataset_refuse(source, "%s: this is no table, so leave out %s", options->path, flag)
                : source;
}

static mr_dataset *open_text(const mr_dataset_open_options *options, const json_t *transforms,
                             const head *first)
{
    const json_t *remembered = remembered_find(transforms, "table");
    table_use use = use_of(transforms);
    bool has_inputs = options->features || options->text || options->text_pair;
    if (use != TABLE_FOR_ANY_MODEL && options->features && options->features[0])
        return dataset_refuse(options->context, "%s: the model reads only text, so it takes no features",
                              options->path);
    if (is_json_lines(options->path, first))
        return open_table(options, transforms, AS_JSON_LINES);
    if (use == TABLE_FOR_LANGUAGE_MODEL && !has_inputs && !has_table_suffix(options->path))
        return as_no_table(options, passages_source(options->context, options->path, options->encoding));
    if (use == TABLE_FOR_ANY_MODEL && !remembered && !has_inputs && !table_flag_of(options) &&
        !options->is_series && is_image_list(options))
        return list_source(options);
    return open_table(options, transforms, AS_CSV);
}

static mr_dataset *open_path(const mr_dataset_open_options *options, const json_t *transforms)
{
    mr_context *mr = options->context;
    const char *path = options->path;
    if (file_is_folder(path))
        return as_no_table(options,
                           use_of(transforms) == TABLE_FOR_LANGUAGE_MODEL
                               ? documents_source(options)
                               : folder_source(options, options->text || remembered_tokenizes(transforms)));
    if (!file_exists(path) && strpbrk(path, "*?["))
        return open_table(options, transforms, AS_TFRECORD);
    head first = {0};
    const struct format *format = format_of(&mr->error, path, false, &first);
    if (format && format->has_signature == tfrecord_has_signature)
        return open_table(options, transforms, AS_TFRECORD);
    if (format || !object_ready(mr))
        return format ? as_no_table(options, format->open(mr, path)) : NULL;
    if (has_image_suffix(path)) /* decoding it tells what it is instead */
        return as_no_table(options, image_source(mr, path));
    if (is_text(options, &first))
        return open_text(options, transforms, &first);
    error_set(&mr->error, MR_UNSUPPORTED,
              "%s: this is %s; give a folder, an image, a CSV, JSON Lines, HDF5, NumPy, IDX or TFRecord file",
              path,
              first.is_gzip ? "gzip that must be unpacked first, or is truncated"
                            : "of no known format, or is truncated");
    return NULL;
}

mr_dataset *mr_dataset_open_ex(const mr_dataset_open_options *options)
{
    mr_dataset_open_options given;
    if (!OPTIONS_READ(&given, options))
        return NULL;
    if (!given.path)
        return dataset_refuse(given.context, "a source needs a path, and it is NULL");
    if (!encoding_check_name(&given.context->error, given.path, given.encoding))
        return NULL;
    json_t *transforms = remembered_skim(&given.context->error, given.preprocessing);
    mr_dataset *source = transforms ? open_path(&given, transforms) : NULL;
    json_decref(transforms);
    return source;
}
