/* Printing the parts of a result as JSON. */
#ifndef CLI_JSON_H
#define CLI_JSON_H

#include <millrace/estimator.h>

void print_json_string(const char *string);
void print_json_number(double number); /* null if it is not finite */

/* As `"name": value` pairs, and as a whole object, which is null for NULL. */
void print_json_members(const mr_scores *scores);
void print_json_scores(const mr_scores *scores);

/* The whole result of a command that has written a file. */
void print_json_output(const char *path);

#endif
