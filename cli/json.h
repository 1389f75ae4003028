/* Printing the parts of a result as JSON. */
#ifndef CLI_JSON_H
#define CLI_JSON_H

void print_json_string(const char *string);

#endif
