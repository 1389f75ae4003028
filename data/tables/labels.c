/* The class names that a list or a table has gathered. */
#include "data/tables/labels.h"

#include <stdlib.h>
#include <strings.h>

static int compare_without_case(const void *a, const void *b)
{
    return strcasecmp(*(const char *const *)a, *(const char *const *)b);
}

void labels_become_classes(mr_dataset *source, name_index *names)
{
    name_list *list = &names->names;
    if (list->count)
        qsort(list->items, list->count, sizeof *list->items, compare_without_case);
    for (size_t i = 1; i < list->count; i++) {
        if (compare_without_case(&list->items[i - 1], &list->items[i]) == 0) {
            mr_log(source->base.context, MR_LOG_WARNING,
                   "%s: \"%s\" and \"%s\" are two classes; spell them alike if "
                   "they are one",
                   source->name, list->items[i - 1], list->items[i]);
            break;
        }
    }
    name_index_sort(names);
    dataset_set_classes(source, list->items, (int64_t)list->count);
}
