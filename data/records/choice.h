/* Choosing the features of some records that are the inputs and the label. */
#ifndef DATA_RECORDS_CHOICE_H
#define DATA_RECORDS_CHOICE_H

#include "data/engine/dataset.h"
#include "data/records/catalog.h"
#include "data/tables/request.h"

#include <jansson.h>

typedef struct records_request {
    table_request table;
    const json_t *remembered_image; /* a model's "tfrecord" entry, whose names are taken if they are there */
} records_request;

typedef LIST(int) place_list;

/* The names are the catalog's. */
typedef struct feature_choice {
    const char *const *image, *const *label; /* the first that a record has counts. NULL if there is none */
    const char *text, *text_pair, *id;
    place_list features;
    place_list targets; /* of a label that is several features, whose name then lists them */
    bool *is_word;      /* by place: in a column, it is a category */
    bool gives_columns;
    bool may_lack_label;
    feature_facts label_facts;
} feature_choice;

/* Whether the input is an image, so that one record is enough to choose by. */
bool choice_is_image(const records_request *request, const feature_catalog *catalog);

/* Also leaves the choice in the source's preprocessing. */
bool choice_make(mr_dataset *source, const records_request *request, const feature_catalog *catalog,
                 feature_choice *made);

#endif
