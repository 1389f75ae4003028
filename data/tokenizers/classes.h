/* The tokenizer classes of transformers 5. One that belongs to an architecture takes only the vocabulary and
 * the post-processor from tokenizer.json, and makes the other parts from tokenizer_config.json. */
#ifndef DATA_TOKENIZERS_CLASSES_H
#define DATA_TOKENIZERS_CLASSES_H

#include "data/tokenizers/base/fields.h"

typedef enum older_files {
    NO_OLDER_FILES,
    WORD_LIST,
    MERGE_LIST
} older_files;

typedef struct tokenizer_class {
    const char *name;
    const char *model_type; /* that has it when no class is named */
    const char *defaults;   /* for tokenizer_config.json, in JSON */
    /* The parts, with a model that lacks its vocabulary. Without this function, those of the file stay. */
    json_t *(*make_parts)(arena *memory, const json_t *settings, json_t *parts);
    older_files older_files; /* that serve in place of tokenizer.json */
    /* If it has a post-processor of its own: as for `post_processor_lay_out`, with the roles of the two
     * tokens. */
    const char *layout, *opener, *closer;
    bool resets_special_tokens; /* they lose their flags */
} tokenizer_class;

/* "bos_token" and its like, in the order in which new ones get their ids. Ends with NULL. */
extern const char *const special_token_roles[];

const tokenizer_class *tokenizer_class_choose(arena *memory, const json_t *settings, const json_t *parts,
                                              const char *model_type);

/* Puts the class's parts in place of the file's. */
bool tokenizer_class_rebuild(arena *memory, const tokenizer_class *self, const json_t *settings,
                             json_t *parts);

#endif
