/* The built-in networks by name. */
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

static const struct {
    const char *name;
    application_fn *make;
} applications[] = {{"convnet", convnet}, {"mobilenet_v2", mobilenet_v2}, {"resnet50", resnet50}};

static application_fn *find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(applications); i++)
        if (text_equal(name, applications[i].name))
            return applications[i].make;
    return NULL;
}

bool mr_is_application(const char *name)
{
    return find(name);
}

static void refuse(error_state *error, const char *name)
{
    arena memory = {.error = error};
    text known = {.memory = &memory};
    for (size_t i = 0; i < COUNT_OF(applications); i++)
        text_append(&known, "%s%s", i ? ", " : "", applications[i].name);
    error_set(error, MR_INVALID_ARGUMENT, "there is no built-in network \"%s\"; choose from %s",
              name ? name : "", text_string(&known));
    arena_free(&memory);
}

mr_model *mr_application_ex(const mr_application_options *given)
{
    mr_application_options options;
    if (!OPTIONS_READ(&options, given))
        return NULL;
    application_fn *make = find(options.name);
    if (!make) {
        refuse(&options.context->error, options.name);
        return NULL;
    }
    mr_model *model = make(&options);
    error_prefix(&options.context->error, "%s", options.name);
    return model;
}
