/* Choosing the features of some records that are the inputs and the label. */
#include "data/records/choice.h"

#include "core/base/text/json.h"
#include "core/base/text/text.h"
#include "data/preprocessing/remember.h"
#include "data/tables/delimited/row.h"
#include "data/tables/fields/column.h"

#include <string.h>

static const char *const image_names[] = {"image/encoded", "image", NULL};
static const char *const image_label_names[] = {"image/class/label", "label", NULL};

typedef struct chooser {
    mr_dataset *source;
    const records_request *request;
    const feature_catalog *catalog;
    arena memory;
    bool *is_taken; /* or ignored */
    feature_choice *made;
} chooser;

static feature_facts facts_of(const feature_catalog *catalog, int place)
{
    return place < 0 ? (feature_facts){0} : catalog->facts.items[place];
}

static bool holds_image(const feature_catalog *catalog, int place)
{
    feature_facts facts = facts_of(catalog, place);
    return facts.is_image ||
           (facts.kind == FEATURE_BYTES && csv_name_is_among(catalog_name(catalog, place), image_names));
}

static bool is_set_aside(const records_request *request, const char *name)
{
    const mr_dataset_table_options *wanted = &request->table.columns;
    return csv_name_is_among(name, wanted->ignore) || csv_name_is_among(name, MR_NAMES(wanted->label));
}

/* One with a usual name, or else the only one. */
static int find_usual_image(const records_request *request, const feature_catalog *catalog)
{
    int found = catalog_find_any(catalog, image_names), count = 0;
    if (holds_image(catalog, found) && !is_set_aside(request, catalog_name(catalog, found)))
        return found;
    for (int place = 0; place < (int)catalog->facts.count; place++)
        if (facts_of(catalog, place).is_image && !is_set_aside(request, catalog_name(catalog, place))) {
            found = place;
            count++;
        }
    return count == 1 ? found : -1;
}

static int find_image(const records_request *request, const feature_catalog *catalog)
{
    const mr_dataset_table_options *wanted = &request->table.columns;
    size_t named = text_count(wanted->features);
    if (wanted->text || wanted->text_pair || named > 1 || request->table.use != TABLE_FOR_ANY_MODEL)
        return -1;
    const char *name = named ? wanted->features[0] : json_string_at(request->remembered_image, "image");
    int place = name ? catalog_find(catalog, name) : -1;
    return holds_image(catalog, place) ? place : named ? -1 : find_usual_image(request, catalog);
}

bool choice_is_image(const records_request *request, const feature_catalog *catalog)
{
    return find_image(request, catalog) >= 0;
}

static void refuse(const chooser *self, int place, const char *reason)
{
    error_set(self->memory.error, MR_BAD_DATA, "%s: the feature \"%.60s\" %s", self->source->name,
              catalog_name(self->catalog, place), reason);
}

static int need(chooser *self, const char *name)
{
    int place = catalog_find(self->catalog, name);
    if (place < 0)
        error_set(self->memory.error, MR_BAD_DATA, "%s: there is no feature \"%s\"; choose among %s",
                  self->source->name, name, catalog_names(self->catalog, &self->memory).text);
    return place;
}

/* Returns its name. -1 is none. */
static const char *take(chooser *self, int place)
{
    if (place >= 0 && self->is_taken[place])
        refuse(self, place, "is named twice; make it an input, the label or ignored, and only one of them");
    if (facts_of(self->catalog, place).kind == FEATURE_SEQUENCE)
        refuse(self, place,
               "is a feature list of a tf.train.SequenceExample, of which only the context is read; leave it "
               "out with --ignore, or write it as a list in a tf.train.Example");
    if (place >= 0)
        self->is_taken[place] = true;
    return catalog_name(self->catalog, place);
}

static int find_free(const chooser *self, const char *const *names)
{
    for (; *names; names++) {
        int place = catalog_find(self->catalog, *names);
        if (place >= 0 && !self->is_taken[place])
            return place;
    }
    return -1;
}

static const char *const *list_of_one(const chooser *self, const char *name)
{
    return name ? arena_copy(&self->source->base.memory, MR_NAMES(name), 2, sizeof name) : NULL;
}

static int find_usual_label(const chooser *self)
{
    int place = find_free(self, image_label_names);
    return place < 0 ? find_free(self, LABEL_NAMES) : place;
}

static void take_one_label(chooser *self, int place)
{
    feature_facts facts = self->made->label_facts = facts_of(self->catalog, place);
    self->made->label = list_of_one(self, take(self, place));
    if (facts.kind == FEATURE_BYTES && (facts.most > 1 || facts.is_image))
        refuse(self, place, "holds an image or several strings, which are no label; choose another --label");
}

/* If one of them is missing, all count as that. */
static void take_targets(chooser *self, const char *names, bool are_needed)
{
    arena *memory = &self->source->base.memory;
    place_list targets = {0};
    int64_t width = 0;
    char *rest = arena_string(&self->memory, names);
    for (const char *name; (name = strsep(&rest, ","));) {
        int place = are_needed ? need(self, name) : find_free(self, MR_NAMES(name));
        feature_facts facts = facts_of(self->catalog, place);
        if (!take(self, place) || !LIST_PUSH(memory, &targets, place))
            return;
        if (facts.kind == FEATURE_BYTES || facts.fewest != facts.most)
            refuse(self, place, "is not as many numbers in each record, as one of several labels must be");
        width += facts.most ? facts.most : 1;
    }
    self->made->targets = targets;
    self->made->label = list_of_one(self, arena_string(memory, names));
    self->made->label_facts = (feature_facts){.kind = FEATURE_FLOATS, .fewest = width, .most = width};
}

/* A model's own label is only preferred, since new examples may have none. Returns its name, or NULL. */
static const char *take_label(chooser *self)
{
    const table_request *table = &self->request->table;
    const char *asked = table->columns.label;
    const char *name = asked ? asked : json_string_at(self->request->remembered_image, "label");
    bool is_needed = asked && table->needs_label;
    if (table->use == TABLE_FOR_LANGUAGE_MODEL)
        return NULL;
    if (name && strchr(name, ',') && catalog_find(self->catalog, name) < 0)
        take_targets(self, name, is_needed);
    else if (name)
        take_one_label(self, is_needed ? need(self, name) : find_free(self, MR_NAMES(name)));
    if (!asked && !self->made->label)
        take_one_label(self, find_usual_label(self));
    return self->made->label ? *self->made->label : NULL;
}

/* Only names that would not be found again are remembered. Shards may differ in their usual ones. */
static void choose_image(chooser *self, int place)
{
    feature_choice *made = self->made;
    const char *image = take(self, place);
    const char *usual_label = catalog_name(self->catalog, find_usual_label(self));
    const char *label = take_label(self);
    made->image = list_of_one(self, image);
    if (label != usual_label || place != find_usual_image(&(records_request){0}, self->catalog)) {
        dataset_remember(self->source,
                         json_pack("{ss ss ss*}", "stage", "tfrecord", "image", image, "label", label));
        return;
    }
    if (text_is_among(image, image_names))
        made->image = image_names;
    made->may_lack_label =
        !self->request->table.columns.ignore && (!label || text_is_among(label, image_label_names));
    made->label = made->may_lack_label ? image_label_names : made->label;
}

static const char *take_text(chooser *self, int place)
{
    feature_facts facts = facts_of(self->catalog, place);
    const char *name = take(self, place);
    if (place >= 0 && (facts.kind != FEATURE_BYTES || facts.most > 1 || facts.is_image))
        refuse(self, place, "is not one string in each record, so it is no text; choose another --text");
    return name;
}

static void take_feature(chooser *self, int place)
{
    if (take(self, place))
        (void)LIST_PUSH(&self->source->base.memory, &self->made->features, place);
}

static void take_other_features(chooser *self)
{
    const int *order = catalog_order(self->catalog, &self->memory);
    example taken = {.features =
                         arena_allocate(&self->memory, self->catalog->facts.count + 1, sizeof(feature))};
    for (size_t i = 0; order && taken.features && i < self->catalog->facts.count; i++)
        if (!self->is_taken[order[i]]) {
            take_feature(self, order[i]);
            taken.features[taken.count++].name = catalog_name(self->catalog, order[i]);
        }
    if (!taken.count)
        error_set(self->memory.error, MR_BAD_DATA, "%s: it has no feature besides the label",
                  self->source->name);
    const char *const *label = self->made->label;
    if (object_ready(self->source))
        mr_log(self->source->base.context, MR_LOG_INFO, "%s: the features are %s, and %s%s",
               self->source->name, example_names(taken).text, label ? "the label is " : "there is no label",
               label ? *label : "");
}

/* One with a usual name, or else the only one that is left, if it has sentences. */
static int find_usual_text(const chooser *self)
{
    int found = find_free(self, TEXT_NAMES), count = 0;
    if (facts_of(self->catalog, found).kind == FEATURE_BYTES)
        return found;
    for (int place = 0; place < (int)self->catalog->facts.count; place++)
        if (!self->is_taken[place]) {
            found = place;
            count++;
        }
    return count == 1 && facts_of(self->catalog, found).has_phrases ? found : -1;
}

static void take_usual_inputs(chooser *self)
{
    int place = find_usual_text(self);
    if (place >= 0)
        self->made->text = take_text(self, place);
    else if (self->request->table.use == TABLE_FOR_ANY_MODEL && !self->made->text_pair)
        take_other_features(self);
    else
        error_set(self->memory.error, MR_BAD_DATA,
                  "%s: the model reads text, but no feature is called \"text\"; choose among %s with --text",
                  self->source->name, catalog_names(self->catalog, &self->memory).text);
}

/* A list whose length varies fits neither a row nor a table, so alone it is handed on as it is. */
static void check_features(const chooser *self)
{
    feature_choice *made = self->made;
    int64_t width = 0;
    for (size_t i = 0; i < made->features.count; i++) {
        int place = made->features.items[i];
        feature_facts facts = facts_of(self->catalog, place);
        bool varies = facts.fewest != facts.most;
        if (holds_image(self->catalog, place))
            refuse(self, place, "is an image, which cannot join other inputs; name it alone with --features");
        else if (facts.kind == FEATURE_BYTES && facts.most > 1)
            refuse(self, place, "holds several strings in a record; leave it out with --ignore");
        else if (facts.kind == FEATURE_BYTES && !made->gives_columns)
            refuse(
                self, place,
                "holds neither numbers nor an encoded image; give it as --text, leave it out with --ignore, "
                "or have the columns encoded with --encode (in C, .columns)");
        else if (varies && (made->features.count > 1 || made->text))
            refuse(self, place,
                   "varies in length; name it alone with --features, or leave it out with --ignore");
        made->gives_columns &= !varies;
        width += facts.most;
        if (made->gives_columns && width > MOST_FEATURE_NAMES)
            refuse(self, place,
                   "makes the table too wide to be encoded; give it to a model that takes the numbers as "
                   "they are");
    }
}

/* Numbers are categories if that is asked for, or if they were so for the model. */
static json_t *settle_types(chooser *self)
{
    const table_request *table = &self->request->table;
    feature_choice *made = self->made;
    made->is_word =
        arena_allocate(&self->source->base.memory, self->catalog->facts.count, sizeof *made->is_word);
    for (const char *const *name = table->columns.categories; name && *name && !table->is_remembered; name++)
        need(self, *name);
    json_t *types = json_object();
    for (size_t i = 0; made->is_word && i < made->features.count; i++) {
        int place = made->features.items[i];
        const char *name = catalog_name(self->catalog, place);
        made->is_word[place] =
            facts_of(self->catalog, place).kind == FEATURE_BYTES ||
            csv_name_is_among(name, table->columns.categories) ||
            column_type_named(json_string_at(table->types, name), &(date_order){0}) == COLUMN_WORDS;
        table_column column = {.type = made->is_word[place] ? COLUMN_WORDS : COLUMN_NUMBERS};
        types = json_with(types, name, json_string(column_type_name(&column)));
    }
    return types;
}

static void remember_table(chooser *self)
{
    const feature_choice *made = self->made;
    const char **names = arena_allocate(&self->memory, made->features.count + 1, sizeof *names);
    for (size_t i = 0; names && i < made->features.count; i++)
        names[i] = catalog_name(self->catalog, made->features.items[i]);
    if (!names || !object_ready(self->source))
        return;
    json_t *entry = json_pack("{ss so ss* ss* ss* ss*}", "stage", "table", "features",
                              json_strings(names, made->features.count), "text", made->text, "text_pair",
                              made->text_pair, "label", made->label ? *made->label : NULL, "id", made->id);
    dataset_remember(self->source,
                     made->gives_columns ? json_with(entry, "types", settle_types(self)) : entry);
}

/* A feature that the model has made no use of may be missing, or be the id now. */
static void take_named_features(chooser *self)
{
    const table_request *table = &self->request->table;
    for (const char *const *name = table->columns.features; name && *name && object_ready(self->source);
         name++)
        take_feature(self, csv_name_is_among(*name, table->unused) ? find_free(self, MR_NAMES(*name))
                                                                   : need(self, *name));
}

static void choose_table(chooser *self)
{
    const mr_dataset_table_options *wanted = &self->request->table.columns;
    feature_choice *made = self->made;
    take_named_features(self);
    made->text = wanted->text ? take_text(self, need(self, wanted->text)) : NULL;
    made->text_pair = wanted->text_pair ? take_text(self, need(self, wanted->text_pair)) : NULL;
    take_label(self);
    if (object_ready(self->source) && !made->text && (!made->features.count || made->text_pair))
        take_usual_inputs(self);
    made->gives_columns = (wanted->columns || text_count(wanted->categories)) && made->features.count;
    check_features(self);
    remember_table(self);
}

static void take_id(chooser *self)
{
    const table_request *table = &self->request->table;
    const char *asked = table->columns.id;
    int place = asked ? need(self, asked) : find_free(self, MR_NAMES(table->preferred_id));
    self->made->id = catalog_name(self->catalog, place);
    if (place >= 0)
        self->is_taken[place] = true;
    if (facts_of(self->catalog, place).most > 1 || holds_image(self->catalog, place))
        refuse(self, place, "is not one word or number in each record; choose another --id");
}

/* Where the inputs are named, as by a model, there is no harm in one that is gone already. */
static void ignore_features(chooser *self)
{
    const records_request *request = self->request;
    bool has_named_inputs = request->table.columns.features || request->table.columns.text;
    for (const char *const *name = request->table.columns.ignore; name && *name; name++) {
        int place = has_named_inputs ? catalog_find(self->catalog, *name) : need(self, *name);
        if (place >= 0)
            self->is_taken[place] = true;
    }
}

bool choice_make(mr_dataset *source, const records_request *request, const feature_catalog *catalog,
                 feature_choice *made)
{
    chooser self = {source, request, catalog, {.error = dataset_error(source)}, .made = made};
    self.is_taken = arena_allocate(&self.memory, catalog->facts.count + 1, sizeof *self.is_taken);
    if (!self.is_taken)
        return false;
    int image = find_image(request, catalog);
    take_id(&self);
    ignore_features(&self);
    if (image >= 0)
        choose_image(&self, image);
    else
        choose_table(&self);
    arena_free(&self.memory);
    return object_ready(source);
}
