/* Writing the cells of a CSV file. */
#include "core/storage/csv.h"

#include <string.h>

void csv_append_text(text *out, const char *cell)
{
    if (!cell || !*cell)
        return;
    bool is_number = cell[strspn(cell, "+-")] && strspn(cell + 1, "0123456789.") == strlen(cell + 1);
    bool is_formula = strchr("=@\t\r", *cell) || (strchr("+-", *cell) && !is_number);
    const char *quote = strpbrk(cell, ",;\"\t\r\n") ? "\"" : "";
    text_append(out, "%s%s", quote, is_formula ? "'" : "");
    for (; *cell; cell++)
        text_append_bytes(out, *cell == '"' ? "\"\"" : cell, *cell == '"' ? 2 : 1);
    text_append(out, "%s", quote);
}
