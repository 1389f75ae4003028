/* Results as JSON. A NULL value stands for a lack of memory, which printing it reports. */
#ifndef CLI_JSON_H
#define CLI_JSON_H

#include <millrace/estimator.h>

#include <jansson.h>

/* JSON's null for NULL. A name that is not UTF-8 is spelled as on a terminal. */
json_t *json_of_name(const char *name);

json_t *json_of_number(double number);           /* null if it is not finite */
json_t *json_of_shape(mr_shape shape);           /* with null for an open size */
json_t *json_of_scores(const mr_scores *scores); /* null for NULL */

/* For `list = json_with_item(list, item)`. Each takes over the new value, and frees both if either is NULL.
 */
json_t *json_with_item(json_t *list, json_t *item);
json_t *json_with_member(json_t *members, const char *name, json_t *value);

/* Each takes over the value. The second ends the line. */
void print_json_part(mr_context *mr, json_t *value);
void print_json(mr_context *mr, json_t *value);

/* The whole result of a command that has written a file. */
void print_json_output(mr_context *mr, const char *path);

#endif
