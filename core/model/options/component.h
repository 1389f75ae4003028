/* Components: optimizers, schedules, losses and metrics, each a class name with options.
 *
 * In JSON a component is a name, or {"class_name": ..., "config": {...}} with the keys of either generation
 * of Keras. Keras's wrappers of a function, such as MeanMetricWrapper, are understood too. */
#ifndef CORE_MODEL_OPTIONS_COMPONENT_H
#define CORE_MODEL_OPTIONS_COMPONENT_H

#include "core/model/options/option.h"

/* Before the name of a program's own class or function, so that it selects no built-in. */
#define OWN_PREFIX "own>"

/* The first member of each family's own type. */
typedef struct component_type {
    const char *class_name; /* Keras's */
    const char *names[4];   /* that of Keras's function, if it has one; then aliases */
    const option *options;
    /* Given the options, says what is wrong with them, or returns NULL. May be NULL. */
    const char *(*check)(const void *options);
} component_type;

/* All the types of a family keep their options in one struct, which starts with the public one. */
typedef struct component_family {
    const char *noun;
    const component_type *const *types; /* ends with NULL */
    size_t options_size;
} component_family;

/* Zeroed, it is absent. */
typedef struct component {
    const component_family *family; /* a metric may be of loss_family */
    const component_type *type;     /* NULL if it has a problem */
    void *options;
    const char *class_name;
    const char *problem; /* why it cannot be used, naming it; or NULL */
    const char *stored;  /* its JSON as it came, if it has a problem or is the user's own */
} component;

/* By class name or any other name; NULL if there is none. */
const component_type *component_type_find(const component_family *family, const char *name);

/* {"class_name": ..., "config": {...}} with every option that is not null, under Keras 3's keys; or what was
 * stored. JSON's null if the component is absent, and NULL if memory ran out. */
json_t *component_to_json(const component *part);

/* The class or function that a component's JSON names, and what it is called in results. Never NULL. */
const char *component_class_name(const json_t *source);
const char *component_name(const json_t *source);

/* Fails only if memory runs out: anything else that is wrong becomes the component's problem. */
bool component_from_json(arena *memory, const component_family *family, const json_t *source,
                         component *part);

/* For a component that its family's list lacks. It takes only the options that the type has. */
bool component_from_foreign_json(arena *memory, const component_family *family, const component_type *type,
                                 const json_t *source, component *part);

/* The JSON for a call from C: a name, with the options that are set on top of `config`, which may be NULL.
 * Options of the family's other types are kept, so that reading the result refuses them. */
json_t *component_request(error_state *error, const component_family *family, const char *name,
                          const json_t *config, const void *options);

/* Fails with the component's problem, if it has one. */
bool component_require(error_state *error, const component *part);

/* For a registry that lists its types as X(name). Each type starts with a component_type called `base`. */
#define COMPONENT_ADDRESS(type) &(type).base,

#endif
