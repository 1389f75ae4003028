/* The part of Jinja that chat templates use, with the settings of transformers: text, {{ }}, comments, and
 * the statements if, for and set. Whatever else a template comes to run is refused. */
#ifndef DATA_TEXT_JINJA_TEMPLATE_H
#define DATA_TEXT_JINJA_TEMPLATE_H

#include "core/base/memory.h"

#include <jansson.h>

/* It lies in the arena and never changes, so threads may share one. */
typedef struct parsed_template parsed_template;

/* `source` is UTF-8. NULL on failure. */
const parsed_template *template_parse(arena *memory, const char *source);

/* The text, in the arena; NULL on failure. `date` is the answer to strftime_now("%d %b %Y"). */
const char *template_render(const parsed_template *self, arena *memory, json_t *variables, const char *date);

#endif
