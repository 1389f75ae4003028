/* Post-processors: where the special tokens and the texts go, and the type id of each. */
#ifndef DATA_TOKENIZERS_POST_PROCESSOR_H
#define DATA_TOKENIZERS_POST_PROCESSOR_H

#include "data/tokenizers/base/fields.h"

enum {
    FIRST_TEXT = -1,
    SECOND_TEXT = -2
};

typedef struct template_piece {
    int32_t id; /* of a special token, or which text */
    int32_t type;
} template_piece;

typedef LIST(template_piece) template_pieces;

typedef struct text_template {
    template_pieces single, pair;
} text_template;

/* A and B are the texts, < and > the tokens that open and close them, and type 1 starts at |. One text takes
 * what comes up to the first >. */
#define BERT_LAYOUT "<A>|B>"
#define ROBERTA_LAYOUT "<A>>B>"
#define PLAIN_LAYOUT "<A>|<B>"

/* A token whose id is negative is left out. */
bool post_processor_lay_out(arena *memory, const char *layout, int32_t opener, int32_t closer,
                            text_template *out);

/* Leaves the template empty if the post-processor adds nothing. */
bool post_processor_read(arena *memory, const json_t *part, text_template *out);

#endif
