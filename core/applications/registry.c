/* The built-in networks by name. */
#include "core/applications/sized.h"
#include "core/base/text/text.h"
#include "core/context/context.h"

#include <millrace/applications.h>

typedef mr_model *application_fn(const mr_application_options *options);

static mr_model *convnet(const mr_application_options *options)
{
    return mr_convnet(options->context, options->classes, options->input_shape);
}

static mr_model *mobilenet_v2(const mr_application_options *options)
{
    return mr_mobilenet_v2(options->context, options->classes, options->input_shape);
}

static mr_model *resnet50(const mr_application_options *options)
{
    return mr_resnet50(options->context, options->classes, options->input_shape);
}

/* Each has one of the two. */
typedef struct application {
    const char *name;
    application_fn *make;
    const sized_network *sized;
} application;

static const application applications[] = {
    {"convnet", .make = convnet},   {"mobilenet_v2", .make = mobilenet_v2}, {"resnet50", .make = resnet50},
    {"mlp", .sized = &mlp_network}, {"gru", .sized = &gru_network},         {"unet", .sized = &unet_network},
};

static const application *find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(applications); i++)
        if (text_equal(name, applications[i].name))
            return &applications[i];
    return NULL;
}

bool mr_is_application(const char *name)
{
    return find(name);
}

const sized_network *sized_network_find(const char *name)
{
    return find(name) ? find(name)->sized : NULL;
}

bool application_check_name(error_state *error, const char *name)
{
    if (find(name))
        return true;
    arena memory = {.error = error};
    text known = {.memory = &memory};
    for (size_t i = 0; i < COUNT_OF(applications); i++)
        text_append(&known, "%s%s", i ? ", " : "", applications[i].name);
    error_set(error, MR_INVALID_ARGUMENT, "there is no built-in network \"%s\"; choose from %s",
              name ? name : "", text_string(&known));
    arena_free(&memory);
    return false;
}

mr_model *mr_application_ex(const mr_application_options *given)
{
    mr_application_options options;
    if (!OPTIONS_READ(&options, given) || !application_check_name(&options.context->error, options.name))
        return NULL;
    application_fn *make = find(options.name)->make;
    if (!make)
        error_set(
            &options.context->error, MR_INVALID_ARGUMENT,
            "it is sized from the data, so train it and use the saved model, or call mr_application_for");
    mr_model *model = make ? make(&options) : NULL;
    error_prefix(&options.context->error, "%s", options.name);
    return model;
}
