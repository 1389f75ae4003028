/* The modules that sentence-transformers puts after a transformer. */
#include "formats/hub/sentence_modules.h"

#include "core/base/text/json.h"
#include "core/base/text/text.h"

#include <string.h>

#define POOLING_FILE "1_Pooling/config.json"
#define PROMPTS_FILE "config_sentence_transformers.json"

static const char *const file_names[] = {MODULES_FILE, POOLING_FILE, SENTENCE_CONFIG_FILE, PROMPTS_FILE,
                                         NULL};

bool modules_add_files(hub_record *record, const char *folder)
{
    json_t *files = record_files(record);
    return add_text_files(record->memory, files, folder, MR_NAMES(MODULES_FILE)) &&
           (!json_object_get(files, MODULES_FILE) ||
            add_text_files(record->memory, files, folder, file_names + 1));
}

void modules_remove_files(hub_record *record)
{
    for (const char *const *name = file_names; *name; name++)
        json_object_del(record_files(record), *name);
}

static bool is_module(const json_t *module, const char *class_name, const char *path)
{
    static const char package[] = "sentence_transformers.";
    const char *type = json_string_at(module, "type");
    return type && strncmp(type, package, strlen(package)) == 0 &&
           text_equal(strrchr(type, '.') + 1, class_name) &&
           (!path || text_equal(json_string_at(module, "path"), path));
}

static bool read_modules(error_state *error, const char *source, network *net)
{
    json_t *modules = json_parse(error, source, 0, NULL);
    net->normalizes = is_module(json_array_get(modules, 2), "Normalize", NULL);
    bool is_usual = is_module(json_array_get(modules, 0), "Transformer", "") &&
                    is_module(json_array_get(modules, 1), "Pooling", "1_Pooling") &&
                    json_array_size(modules) == 2U + net->normalizes;
    json_decref(modules);
    return is_usual || FAIL(error, MR_UNSUPPORTED,
                            MODULES_FILE ": only a Transformer in this folder, then a Pooling and "
                                         "perhaps a Normalize are supported");
}

static void read_pooling(configuration config, network *net)
{
    static const struct {
        const char *name, *flag;
        const char *mode; /* NULL if it is not supported */
    } poolings[] = {{"cls", "pooling_mode_cls_token", "first"},
                    {"max", "pooling_mode_max_tokens", "max"},
                    {"mean", "pooling_mode_mean_tokens", "mean"},
                    {"mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens", "mean_sqrt"},
                    {"weightedmean", "pooling_mode_weightedmean_tokens", NULL},
                    {"lasttoken", "pooling_mode_lasttoken", "last"}};
    const char *named = config_text(config, "pooling_mode", NULL);
    int count = 0;
    for (size_t i = 0; i < COUNT_OF(poolings); i++) {
        if (named ? !text_equal(named, poolings[i].name)
                  : !config_flag(config, poolings[i].flag, text_equal(poolings[i].name, "mean")))
            continue;
        net->pooling = poolings[i].mode;
        count++;
    }
    if (count != 1 || !net->pooling || !config.keys)
        error_set(config.error, MR_UNSUPPORTED,
                  "it must ask for one of the poolings cls, max, mean, mean_sqrt_len_tokens and lasttoken");
    error_prefix(config.error, POOLING_FILE);
}

bool modules_configure(const hub_record *record, network *net)
{
    error_state *error = record->memory->error;
    const char *modules = json_string_at(record_files(record), MODULES_FILE);
    net->pooling = "mean";
    if (!modules || !read_modules(error, modules, net))
        return !modules;
    json_t *pooling = record_parse(record, POOLING_FILE), *prompts = record_parse(record, PROMPTS_FILE);
    if (!error->code)
        read_pooling((configuration){pooling, error}, net);
    for (const char *const *key = MR_NAMES("default_prompt_name", "truncate_dim"); *key && !error->code;
         key++) {
        config_expect((configuration){prompts, error}, *key, "null");
        error_prefix(error, PROMPTS_FILE);
    }
    json_decref(pooling);
    json_decref(prompts);
    return !error->code;
}
