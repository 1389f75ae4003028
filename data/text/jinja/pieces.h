/* What a parsed template is made of. */
#ifndef DATA_TEXT_JINJA_PIECES_H
#define DATA_TEXT_JINJA_PIECES_H

#include "data/text/jinja/template.h"

typedef enum piece_kind {
    PIECE_IF,
    PIECE_ELIF,
    PIECE_ELSE,
    PIECE_ENDIF,
    PIECE_FOR,
    PIECE_ENDFOR,
    PIECE_GENERATION, /* marks a reply for transformers, and changes no text */
    PIECE_ENDGENERATION,
    PIECE_SET,
    PIECE_TEXT,
    PIECE_OUTPUT,
} piece_kind;

typedef struct piece {
    piece_kind kind;
    const char *source; /* the text, or what the tag holds after its keyword */
    size_t end;         /* the place of the piece that ends its block, or its own */
} piece;

struct parsed_template {
    LIST(piece) pieces;
};

#endif
