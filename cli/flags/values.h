/* The kinds of value that a flag can have. */
#ifndef CLI_FLAGS_VALUES_H
#define CLI_FLAGS_VALUES_H

/* Stores a flag's value in its field. `shown` is how help shows the value. Returns NULL, or else what the
 * flag takes instead, for the message. */
typedef const char *value_reader(char *word, const char *shown, void *field);

/* Without a word: a bool, and an mr_optional that becomes 1 or 0. */
value_reader read_switch, read_yes, read_no;

/* An int64_t from 1, which also fits an int, and a uint64_t. */
value_reader read_positive, read_seed;

/* A setting_list: whole numbers from 1 or from 0, with commas between them. */
value_reader read_settings, read_indices;

/* An mr_optional: any finite number or fraction, and one between 0 and 1. */
value_reader read_number, read_share;

/* One of the names in `shown`: as an int that counts from 1, and as its text. */
value_reader read_choice, read_chosen_text;

/* A string, an allocated list of those between commas, and an image_size. */
value_reader read_text, read_list, read_image_size;

#endif
