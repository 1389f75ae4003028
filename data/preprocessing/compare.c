/* Comparing the preprocessing that a model was trained with to a dataset's. */
#include "data/preprocessing/compare.h"

#include "core/base/text/json.h"
#include "core/base/text/text.h"
#include "data/engine/names.h"

#include <millrace/iterator.h>
#include <millrace/preprocessing.h>

/* What a dataset is compared with, for messages. */
typedef struct standard {
    const char *has, *column_advice, *advice;
} standard;

static const standard of_model = {
    "the model was trained with",
    "choose the model's columns in its order (with no --features, or mr_dataset_open's "
    ".preprocessing); " NEW_PREPROCESSING_ADVICE,
    "prepare the data as the model's was (with no such flags, or "
    "mr_dataset_prepare); " NEW_PREPROCESSING_ADVICE,
};
static const standard of_other_part = {
    "the dataset that it is joined with has",
    "give both the same .features",
    "join them before these stages, or give both the same",
};

typedef struct comparison {
    mr_dataset *dataset;
    arena memory;
    json_t *trained, *given; /* skimmed */
    const standard *against;
    const char *trained_text;
} comparison;

static bool numbers_are_alike(double a, double b)
{
    return fabs(a - b) <= 1e-3 * fmax(fabs(a), fabs(b));
}

bool remembered_are_alike(const json_t *first, const json_t *second)
{
    if (json_is_real(first) && json_is_real(second))
        return numbers_are_alike(json_real_value(first), json_real_value(second));
    if (!json_is_array(first) && !json_is_object(first))
        return json_equal(first, second);
    bool alike = json_array_size(first) == json_array_size(second) &&
                 json_object_size(first) == json_object_size(second);
    for (size_t i = 0; alike && i < json_array_size(first); i++)
        alike = remembered_are_alike(json_array_get(first, i), json_array_get(second, i));
    const char *key;
    const json_t *value;
    json_object_foreach ((json_t *)first, key, value)
        alike = alike && remembered_are_alike(value, json_object_get(second, key));
    return alike;
}

bool remembered_scales(const json_t *entry)
{
    return remembered_is(entry, "rescale") || remembered_is(entry, "normalize");
}

bool remembered_any_scales(const json_t *transforms)
{
    return remembered_find(transforms, "rescale") || remembered_find(transforms, "normalize");
}

bool remembered_tokenizes(const json_t *transforms)
{
    return remembered_find(transforms, "tokenize") || remembered_find(transforms, "subwords");
}

bool scale_is_for_bytes(double scale)
{
    return fabs(scale) >= 1.0 / 300 && fabs(scale) <= 1.0 / 50;
}

bool remembered_shrinks_bytes(const json_t *entry)
{
    const json_t *deviation = json_array_get(json_object_get(entry, "deviation"), 0);
    return remembered_scales(entry) &&
           (json_object_get(entry, "convention") ||
            scale_is_for_bytes(deviation ? 1 / json_number_value(deviation)
                                         : json_number_value(json_object_get(entry, "scale"))));
}

static json_t *transforms_of(mr_dataset *dataset)
{
    return remembered_skim(dataset_error(dataset), mr_dataset_preprocessing(dataset));
}

bool preprocessing_shrinks_bytes(mr_dataset *dataset)
{
    json_t *transforms = transforms_of(dataset);
    bool shrinks = false;
    for (size_t i = 0; i < json_array_size(transforms); i++)
        shrinks |= remembered_shrinks_bytes(json_array_get(transforms, i));
    json_decref(transforms);
    return shrinks;
}

bool preprocessing_has_columns(mr_dataset *dataset)
{
    json_t *transforms = transforms_of(dataset);
    bool has_columns = remembered_find(transforms, "table") != NULL;
    json_decref(transforms);
    return has_columns;
}

/* Whether transforms start from files, so that nothing unseen came before them. */
static bool start_from_files(const json_t *transforms)
{
    return remembered_find(transforms, "table") || remembered_find(transforms, "decode_image") ||
           remembered_tokenizes(transforms);
}

static bool refuse_column(const comparison *self, size_t place, const char *trained, const char *given)
{
    return FAIL(self->memory.error, MR_BAD_DATA,
                "%s the column \"%s\" as feature %zu, but this data has \"%s\" there; %s", self->against->has,
                trained, place + 1, given, self->against->column_advice);
}

/* Columns that were asked for by name may stand in for the model's, unless one of its own has moved. */
static bool check_columns(comparison *self)
{
    const json_t *trained = remembered_find(self->trained, "table");
    const json_t *given = remembered_find(self->given, "table");
    if (!trained || !given || remembered_find(self->trained, "encode_columns"))
        return true;
    if (json_object_get(trained, "text_pair") && !json_object_get(given, "text_pair"))
        mr_log(self->dataset->base.context, MR_LOG_WARNING,
               "%s pairs of texts, but this data has single ones; name the second with --text-pair or "
               ".text_pair",
               self->against->has);
    const char *const *ours = remembered_strings(&self->memory, trained, "features");
    const char *const *theirs = remembered_strings(&self->memory, given, "features");
    for (size_t i = 0; !self->memory.error->code && ours[i] && theirs[i]; i++) {
        if (names_match(ours[i], theirs[i]))
            continue;
        bool is_wrong = !self->dataset->is.has_chosen_columns;
        for (size_t j = 0; !is_wrong && ours[j]; j++)
            is_wrong = names_match(ours[j], theirs[i]);
        if (is_wrong)
            return refuse_column(self, i, ours[i], theirs[i]);
    }
    return !self->memory.error->code;
}

static bool have_same(const comparison *self, const char *transform, const char *key)
{
    const json_t *trained = remembered_find(self->trained, transform);
    const json_t *given = remembered_find(self->given, transform);
    const json_t *ours = json_object_get(trained, key);
    const json_t *theirs = json_object_get(given, key);
    return !trained || !given || ours == theirs || json_equal(ours, theirs);
}

/* Named columns are found by their names, so only what was learned of them has to agree. */
static bool check_encoding(const comparison *self)
{
    bool was_encoded = remembered_find(self->trained, "encode_columns");
    bool is_encoded = remembered_find(self->given, "encode_columns");
    bool are_tables = remembered_find(self->trained, "table") && remembered_find(self->given, "table");
    if (are_tables && was_encoded != is_encoded)
        return FAIL(self->memory.error, MR_BAD_DATA, "%s %s, but this data has %s; %s", self->against->has,
                    was_encoded ? "encoded columns" : "raw numbers",
                    is_encoded ? "encoded columns" : "raw numbers", self->against->advice);
    if (!have_same(self, "encode_columns", "columns"))
        return FAIL(self->memory.error, MR_BAD_DATA,
                    "this data's columns have other means or categories than %s; %s", self->against->has,
                    self->against->advice);
    return (have_same(self, "window", "length") && have_same(self, "window", "horizon")) ||
           FAIL(self->memory.error, MR_BAD_DATA, "this data has another window or horizon than %s; %s",
                self->against->has, self->against->advice);
}

/* The same files can be spelled in another way, so where their hashes differ they are parsed after all. */
static bool have_same_files(const comparison *self)
{
    if (have_same(self, "subwords", "files"))
        return true;
    comparison whole = {.trained = remembered_parse(self->memory.error, self->trained_text),
                        .given =
                            remembered_parse(self->memory.error, mr_dataset_preprocessing(self->dataset))};
    bool are_same = !self->memory.error->code && have_same(&whole, "subwords", "files");
    json_decref(whole.trained);
    json_decref(whole.given);
    return are_same;
}

/* Where texts are cut changes no id. */
static bool have_same_subwords(const comparison *self)
{
    bool is_one_kind =
        !remembered_find(self->trained, "subwords") == !remembered_find(self->given, "subwords");
    if (!is_one_kind)
        return !remembered_tokenizes(self->trained) || !remembered_tokenizes(self->given);
    return have_same_files(self) && have_same(self, "subwords", "predicts_next") &&
           have_same(self, "subwords", "lower_case");
}

static bool check_words(const comparison *self)
{
    if (!have_same_subwords(self))
        return FAIL(self->memory.error, MR_BAD_DATA,
                    "this data has another tokenizer than %s, so its texts have other ids; %s",
                    self->against->has, self->against->advice);
    if (!have_same(self, "tokenize", "tokens"))
        return FAIL(self->memory.error, MR_BAD_DATA,
                    "this data is split into other tokens than %s, so its texts have other ids; %s",
                    self->against->has, self->against->advice);
    if (!have_same(self, "tokenize", "vocabulary"))
        return FAIL(self->memory.error, MR_BAD_DATA,
                    "this data has another vocabulary than %s, so its words have other ids; %s",
                    self->against->has, self->against->advice);
    return (have_same(self, "pad_sequences", "pad_end") && have_same(self, "pad_sequences", "value")) ||
           FAIL(self->memory.error, MR_BAD_DATA, "this data is padded in another way than %s; %s",
                self->against->has, self->against->advice);
}

static bool check_masks(const comparison *self)
{
    return have_same(self, "masks", "values") ||
           FAIL(self->memory.error, MR_BAD_DATA,
                "these masks hold other values than %s, so they give other classes; pass that "
                "preprocessing to mr_dataset_masks",
                self->against->has);
}

/* All that has to agree, whatever the scale of the numbers. */
static bool check_meaning(comparison *self)
{
    return check_encoding(self) && check_columns(self) && check_masks(self) && check_words(self);
}

static json_t *scaling_of(const json_t *transforms)
{
    json_t *scaling = json_array();
    for (size_t i = 0; i < json_array_size(transforms); i++)
        if (remembered_scales(json_array_get(transforms, i)))
            scaling = json_appended(scaling, json_incref(json_array_get(transforms, i)));
    return scaling;
}

bool preprocessing_scales(mr_dataset *dataset)
{
    json_t *transforms = transforms_of(dataset);
    bool scales = remembered_any_scales(transforms);
    json_decref(transforms);
    return scales;
}

bool dataset_gives_whole_numbers(mr_dataset *dataset)
{
    const mr_element *first = dataset_live_source(dataset) ? NULL : mr_dataset_peek(dataset);
    const mr_array *x = first ? mr_element_find(first, "x") : NULL;
    return x && !dtype_is_float(x->dtype);
}

/* Arrays of floats may have been scaled by the program, but whole numbers have not. */
static bool is_unscaled(const comparison *self)
{
    return start_from_files(self->given) || self->dataset->is.content == CONTENT_PIXELS ||
           dataset_gives_whole_numbers(self->dataset);
}

static const char *describe_scaling(comparison *self, const json_t *scaling)
{
    return json_array_size(scaling) ? json_text(&self->memory, scaling, JSON_EMBED | JSON_REAL_PRECISION(5))
                                    : "none";
}

static bool scalings_conflict(const comparison *self, const json_t *trained, const json_t *given)
{
    if (remembered_are_alike(trained, given))
        return false;
    if (!json_array_size(trained))
        return start_from_files(self->trained);
    return json_array_size(given) || is_unscaled(self);
}

static bool check_scaling(comparison *self)
{
    json_t *trained = scaling_of(self->trained);
    json_t *given = scaling_of(self->given);
    if (!trained || !given) {
        error_out_of_memory(self->memory.error);
    } else if (scalings_conflict(self, trained, given)) {
        const char *before = describe_scaling(self, trained);
        const char *now = describe_scaling(self, given);
        if (!json_array_size(given) && dataset_has_maps(self->dataset) && before)
            mr_log(self->dataset->base.context, MR_LOG_WARNING,
                   "no stage gives this data the scaling that %s (%.300s), so its maps must",
                   self->against->has, before);
        else if (before && now)
            error_set(self->memory.error, MR_BAD_DATA,
                      "this data has another scaling (%.200s) than %s (%.200s); %s", now, self->against->has,
                      before, self->against->advice);
    }
    json_decref(trained);
    json_decref(given);
    return !self->memory.error->code;
}

static comparison comparison_open(const char *trained, mr_dataset *dataset)
{
    error_state *error = dataset_error(dataset);
    error_state problem = {0}; /* one that this version cannot read is no obstacle to data that is ready */
    comparison self = {
        dataset,   {.error = error}, remembered_skim(&problem, trained), transforms_of(dataset),
        &of_model, trained};
    if (problem.code == MR_OUT_OF_MEMORY)
        error_adopt(error, &problem);
    return self;
}

static bool comparison_close(comparison *self)
{
    json_decref(self->trained);
    json_decref(self->given);
    arena_free(&self->memory);
    return object_ready(self->dataset);
}

bool preprocessing_check(const char *trained, mr_dataset *dataset)
{
    if (dataset->is.is_series)
        return dataset_refuse(dataset,
                              "%s: each row of a series holds its own label; give a --window, or "
                              "call mr_dataset_window",
                              dataset_first_source(dataset)->name);
    if (dataset->is.has_columns && !dataset_has_maps(dataset))
        return dataset_refuse(dataset,
                              "%s: a model cannot read named columns as they are; call "
                              "mr_dataset_encode_columns or mr_dataset_prepare",
                              dataset_first_source(dataset)->name);
    if (!trained || text_equal(trained, mr_dataset_preprocessing(dataset)))
        return object_ready(dataset);
    comparison self = comparison_open(trained, dataset);
    if (object_ready(dataset) && check_meaning(&self))
        check_scaling(&self);
    return comparison_close(&self);
}

static bool joins_datasets(const mr_dataset *transform)
{
    return transform->inputs.count > 1;
}

bool preprocessing_check_label(const char *trained, mr_dataset *dataset)
{
    if (!trained || dataset_has_maps(dataset) || dataset_holds(dataset, joins_datasets) ||
        text_equal(trained, mr_dataset_preprocessing(dataset)))
        return object_ready(dataset);
    comparison self = comparison_open(trained, dataset);
    const char *label = json_string_at(remembered_find(self.trained, "table"), "label");
    const json_t *given = remembered_find(self.given, "table");
    if (label && given && !json_string_at(given, "label") && !remembered_find(self.given, "subwords"))
        error_set(self.memory.error, MR_BAD_DATA,
                  "%s: there is no column \"%s\" of labels; name another with --label",
                  dataset_first_source(dataset)->name, label);
    return comparison_close(&self);
}

/* Arrays may hold the same quantity in other units, so each may need a scaling of its own. */
static bool check_part(mr_dataset *standard_part, mr_dataset *dataset)
{
    comparison self = comparison_open(mr_dataset_preprocessing(standard_part), dataset);
    self.against = &of_other_part;
    bool has_own_units = remembered_any_scales(self.given) &&
                         !(start_from_files(self.trained) && start_from_files(self.given));
    if (object_ready(dataset) && check_meaning(&self) && remembered_any_scales(self.trained) &&
        !has_own_units)
        check_scaling(&self);
    return comparison_close(&self);
}

bool preprocessing_check_parts(mr_dataset *first, mr_dataset *second)
{
    if (text_equal(mr_dataset_preprocessing(first), mr_dataset_preprocessing(second)))
        return object_ready(first);
    return preprocessing_scales(second) ? check_part(second, first) : check_part(first, second);
}

/* Gives the dataset's transforms the model's columns and scaling, where the program has seen to those. */
static bool fill_in_transforms(comparison *self)
{
    json_t *columns = remembered_find(self->trained, "table");
    if (columns && !remembered_find(self->given, "table") && !remembered_find(self->given, "decode_image") &&
        json_array_insert(self->given, 0, columns) != 0)
        return false;
    json_t *scaling = scaling_of(self->trained);
    bool filled =
        scaling && (remembered_any_scales(self->given) || json_array_extend(self->given, scaling) == 0);
    json_decref(scaling);
    return filled;
}

const char *preprocessing_merged(arena *memory, const char *trained, mr_dataset *dataset)
{
    const char *merged = mr_dataset_preprocessing(dataset);
    if (!trained || !merged || text_equal(trained, merged))
        return merged ? merged : trained;
    comparison self = comparison_open(trained, dataset);
    bool would_lose_tokenizer =
        remembered_find(self.trained, "subwords") && !remembered_tokenizes(self.given);
    if (would_lose_tokenizer || (start_from_files(self.trained) && !start_from_files(self.given)))
        merged = trained;
    else if (!remembered_find(self.given, "subwords"))
        merged = remembered_text(memory, fill_in_transforms(&self) ? self.given : NULL);
    return comparison_close(&self) ? merged : NULL;
}

static bool has_other_size(const json_t *entry, mr_shape example)
{
    return example.rank == 3 && example.dims[0] > 0 && example.dims[1] > 0 &&
           (remembered_integer(entry, "height") != example.dims[0] ||
            remembered_integer(entry, "width") != example.dims[1]);
}

const char *preprocessing_fitted(arena *memory, const char *trained, mr_shape example)
{
    json_t *transforms = remembered_parse(memory->error, trained);
    const json_t *last_size = remembered_find(transforms, "crop") ? remembered_find(transforms, "crop")
                                                                  : remembered_find(transforms, "resize");
    bool drops_sizes = last_size && has_other_size(last_size, example);
    for (size_t i = json_array_size(transforms); i-- > 0;) {
        json_t *entry = json_array_get(transforms, i);
        if (drops_sizes && (remembered_is(entry, "crop") || remembered_is(entry, "resize")))
            json_array_remove(transforms, i);
        else if (example.rank == 1 && example.dims[0] > 0)
            json_integer_set(json_object_get(entry, "length"), example.dims[0]);
    }
    const char *fitted = json_array_size(transforms) ? remembered_text(memory, transforms) : NULL;
    json_decref(transforms);
    return fitted;
}
