/* Giving one spelling to texts that differ only in letter case or in how they are encoded. */
#ifndef DATA_TEXT_FOLDING_H
#define DATA_TEXT_FOLDING_H

#include "data/tokenizers/base/span.h"

/* Unicode's NFKC_Casefold of any bytes, with the departures that folding.c lists, in the arena. Stored
 * vocabularies depend on every detail. A failure is left in the arena's error. */
text_span folded_text(arena *memory, text_span source);

#endif
