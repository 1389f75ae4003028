/* Where each row of a table lies. */
#include "data/tables/delimited/row_index.h"

enum {
    GROUP_ROWS = 128
};

typedef struct row_group {
    csv_place start;
    uint16_t sizes[GROUP_ROWS]; /* in bytes */
    csv_place *ends;            /* instead, if any row is long or has several lines */
} row_group;

/* The place that follows the group's first `count` rows. */
static csv_place place_after(const row_group *group, int64_t count)
{
    if (group->ends && count)
        return group->ends[count - 1];
    uint32_t bytes = 0;
    for (int64_t i = 0; i < count; i++)
        bytes += group->sizes[i];
    return (csv_place){group->start.offset + bytes, group->start.line + count};
}

csv_place row_index_find(const row_index *self, int64_t row, size_t *end)
{
    const row_group *group = self->groups.items[row / GROUP_ROWS];
    int64_t earlier = row % GROUP_ROWS;
    csv_place start = place_after(group, earlier);
    *end = group->ends ? group->ends[earlier].offset : start.offset + group->sizes[earlier];
    return start;
}

static bool set_end(arena *memory, row_group *group, int64_t place, csv_place end)
{
    csv_place *ends = group->ends ? group->ends : arena_allocate(memory, GROUP_ROWS, sizeof *ends);
    if (!ends)
        return false;
    for (int64_t i = 0; !group->ends && i < place; i++)
        ends[i] = place_after(group, i + 1);
    ends[place] = end;
    group->ends = ends;
    return true;
}

bool row_index_append(arena *memory, row_index *self, csv_place start, csv_place end)
{
    int64_t place = self->count % GROUP_ROWS;
    row_group *group = place ? self->groups.items[self->groups.count - 1]
                             : arena_copy(memory, &(row_group){.start = start}, 1, sizeof *group);
    if (!group || (!place && !LIST_PUSH(memory, &self->groups, group)))
        return false;
    if (!group->ends && end.offset - start.offset <= UINT16_MAX && end.line <= start.line + 1)
        group->sizes[place] = (uint16_t)(end.offset - start.offset);
    else if (!set_end(memory, group, place, end))
        return false;
    self->count++;
    return true;
}
