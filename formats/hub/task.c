/* What a configuration says that a model is for. */
#include "formats/hub/task.h"

#include "core/base/text/json.h"
#include "core/base/text/text.h"
#include "core/training/training.h"

#include <millrace/compile.h>
#include <string.h>

static bool is_of_timm(const hub_record *record)
{
    return record->kind->is_variant;
}

static const char *classifier_suffix(const hub_record *record)
{
    return record->kind->reads_images ? "ForImageClassification" : "ForSequenceClassification";
}

/* The head of pretraining is left out. */
static bool is_headless(const char *name)
{
    const char *head = strstr(name, "For");
    return head ? text_is_among(head, MR_NAMES("ForMaskedLM", "ForPreTraining", "ForMaskedImageModeling"))
                : !strstr(name, "Head");
}

network_task task_of(const hub_record *record)
{
    if (is_of_timm(record))
        return task_classes(record) ? TASK_CLASSIFY : TASK_EMBED;
    const char *name = json_string_value(json_array_get(json_object_get(record->config, "architectures"), 0));
    /* Checkpoints do not always name the class of their own model_type. */
    if (name && text_equal(strstr(name, "For"), classifier_suffix(record)))
        return TASK_CLASSIFY;
    if (json_object_get(record_files(record), MODULES_FILE))
        return TASK_EMBED;
    if (record->kind->language_model_class &&
        (!name || !strcasecmp(name, record->kind->language_model_class)))
        return TASK_PREDICT_NEXT;
    if (name && !is_headless(name))
        error_set(record->memory->error, MR_UNSUPPORTED,
                  "the head of a %s is not supported; those that classify an image or a text, embed a "
                  "sentence or continue a text are",
                  name);
    return TASK_EMBED;
}

int task_classes(const hub_record *record)
{
    configuration config = record_config(record);
    if (is_of_timm(record)) {
        configuration pretraining = {config_value(config, "pretrained_cfg"), config.error};
        return config_index(config, "num_classes", config_index(pretraining, "num_classes", 1000));
    }
    size_t named = json_object_size(config_value(config, "id2label"));
    return named ? (int)named : config_size(config, "num_labels", 2);
}

static const char *placeholder(const hub_record *record, int index)
{
    return arena_format(record->memory, "LABEL_%d", index);
}

/* NULL if the classes are only numbered. */
static const char *const *class_names(const hub_record *record)
{
    const json_t *labels = json_object_get(record->config, is_of_timm(record) ? "label_names" : "id2label");
    int count = json_array_size(labels) || json_object_size(labels) ? task_classes(record) : 0;
    const char **names = arena_allocate(record->memory, (size_t)count + 1, sizeof *names);
    bool are_named = false;
    for (int i = 0; names && i < count; i++) {
        const char *number = arena_format(record->memory, "%d", i);
        const json_t *name =
            json_is_array(labels) ? json_array_get(labels, (size_t)i) : json_object_get(labels, number);
        names[i] = json_is_integer(name) ? arena_format(record->memory, "%lld", json_integer_value(name))
                                         : json_string_value(name);
        if (!names[i])
            error_set(record->memory->error, MR_BAD_DATA, CONFIG_FILE ": class %d of %d has no name", i,
                      count);
        are_named |= !text_equal(names[i], placeholder(record, i));
    }
    return are_named && !record->memory->error->code ? names : NULL;
}

static json_t *name_outputs(const hub_record *record, int classes, const char *const *names)
{
    json_t *list = json_array();
    for (int i = 0, known = (int)text_count(names); list && i < classes; i++) {
        json_t *name = json_string(i < known ? names[i] : placeholder(record, i));
        if (!name && i < known)
            error_set(record->memory->error, MR_BAD_DATA,
                      "the name of the class \"%s\" is not UTF-8; rename it", names[i]);
        list = json_appended(list, name);
    }
    return list;
}

static void set_labels_of_transformers(hub_record *record, const json_t *names)
{
    json_t *by_id = json_object(), *by_name = json_object();
    for (size_t i = 0; i < json_array_size(names); i++) {
        json_t *name = json_array_get(names, i);
        by_id = json_with(by_id, arena_format(record->memory, "%zu", i), json_incref(name));
        by_name = json_with(by_name, json_string_value(name), json_integer((json_int_t)i));
    }
    record_set(record, "id2label", by_id);
    record_set(record, "label2id", by_name);
    record_set(record, "architectures",
               json_pack("[s+]", record->kind->class_stem, classifier_suffix(record)));
}

/* transformers finds a text's last token by the id of padding, which a language model often lacks. */
static void pad_with_end_token(hub_record *record)
{
    json_t *end = json_object_get(record->config, "eos_token_id");
    end = json_is_array(end) ? json_array_get(end, 0) : end;
    if (!config_value(record_config(record), "pad_token_id") && json_is_integer(end))
        record_set(record, "pad_token_id", json_incref(end));
}

void task_set_classes(hub_record *record, int classes, const char *const *names)
{
    if (record->kind->language_model_class && task_of(record) != TASK_CLASSIFY)
        pad_with_end_token(record);
    if (!names || !text_lists_equal(names, class_names(record)))
        for (const char *const *key =
                 MR_NAMES("label_names", "label_descriptions", "num_labels", "_num_labels");
             *key; key++)
            json_object_del(record->config, *key);
    json_t *list = name_outputs(record, classes, names);
    if (!list)
        error_out_of_memory(record->memory->error);
    if (!is_of_timm(record))
        set_labels_of_transformers(record, list);
    else if (names)
        record_set(record, "label_names", json_incref(list));
    if (is_of_timm(record))
        record_set(record, "num_classes", json_integer(classes));
    json_decref(list);
}

enum {
    ONE_CLASS,
    QUANTITY,
    MANY_LABELS
};

static const struct problem {
    const char *type, *loss, *metric;
} problems[] = {[ONE_CLASS] = {"single_label_classification", MR_SPARSE_CATEGORICAL_CROSSENTROPY, "accuracy"},
                [QUANTITY] = {"regression", MR_MEAN_SQUARED_ERROR, "mae"},
                [MANY_LABELS] = {"multi_label_classification", MR_BINARY_CROSSENTROPY, NULL}};

static void compile_classifier(const hub_record *record, mr_model *model)
{
    configuration config = record_config(record);
    const char *type =
        config_text(config, "problem_type", problems[task_classes(record) == 1 ? QUANTITY : ONE_CLASS].type);
    const struct problem *found = NULL;
    for (size_t i = 0; i < COUNT_OF(problems); i++)
        found = text_equal(problems[i].type, type) ? &problems[i] : found;
    if (!found) {
        config_refuse(config, "problem_type");
        return;
    }
    bool has_classes = found != &problems[QUANTITY];
    mr_model_compile(model, .loss = found->loss, .metrics = MR_NAMES(found->metric),
                     .from_logits = has_classes);
    mr_model_set_class_names(model, has_classes ? class_names(record) : NULL);
    model->signature.has_numbered_classes = has_classes && !model->signature.class_names;
}

bool task_compile(const hub_record *record, mr_model *model)
{
    network_task task = task_of(record);
    training_for_fine_tuning(model, record->kind->learning_rate);
    if (task == TASK_CLASSIFY)
        compile_classifier(record, model);
    if (task == TASK_PREDICT_NEXT)
        mr_model_set_loss(model, MR_SPARSE_CATEGORICAL_CROSSENTROPY, .reduction = "mean_with_sample_weight",
                          .from_logits = true);
    return object_ready(model);
}

void task_set_loss(hub_record *record, const mr_model *model)
{
    output_kind kind = training_output_kind(model, 0);
    int problem = kind == OUTPUT_QUANTITY             ? QUANTITY
                  : training_loss_is_binary(model, 0) ? MANY_LABELS
                                                      : ONE_CLASS;
    if (kind != OUTPUT_UNKNOWN && !is_of_timm(record))
        record_set(record, "problem_type", json_string(problems[problem].type));
}
