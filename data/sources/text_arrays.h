/* The arrays in which sources hand on a table's columns, and text that is more than one sentence in "x". */
#ifndef DATA_SOURCES_TEXT_ARRAYS_H
#define DATA_SOURCES_TEXT_ARRAYS_H

#define COLUMN_PREFIX "columns/"
#define DATE_PREFIX "dates/"
#define FEATURES_ARRAY "inputs/features" /* beside other inputs */
#define TEXT_ARRAY "inputs/text"         /* beside features, or as the first of a pair */
#define TEXT_PAIR_ARRAY "inputs/text_pair"
#define PROMPT_ARRAY "inputs/prompt"
#define COMPLETION_ARRAY "inputs/completion"
#define MESSAGES_ARRAY "inputs/messages" /* a JSON list */

#endif
