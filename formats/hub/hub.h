/* Pretrained models in the folders of Hugging Face's transformers, timm and sentence-transformers. */
#ifndef FORMATS_HUB_HUB_H
#define FORMATS_HUB_HUB_H

#include "core/model/model.h"

/* load.c */

/* Whether a folder is meant as such a model, or as an adapter for one. */
bool hub_is_folder(arena *memory, const char *path);

/* From a folder, or else by a name that hub_is_name accepts. */
mr_model *hub_load(mr_context *mr, arena *memory, const char *path_or_name);

/* head.c. The rest of this header is for a model whose signature says that it is pretrained. */

/* The same model with its library's head for this many classes, or for a quantity if there is one. */
mr_model *hub_new_head(mr_model *model, int classes);

/* save.c */

typedef struct hub_saving {
    const char *path;
    const char *dtype; /* of all weights; NULL keeps that of the unchanged ones */
    bool is_adapter;
    bool is_rehearsal; /* the folder is written, but does not replace `path` */
} hub_saving;

bool hub_save(mr_model *model, hub_saving options);

/* The preprocessing that a saved folder of this model would bring, if it reads images; else NULL. */
const char *hub_image_preprocessing(arena *memory, const mr_model *model);

#endif
