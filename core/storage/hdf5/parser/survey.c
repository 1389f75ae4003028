/* Making a file's catalog, breadth first, so that the members of a group lie together. */
#include "core/storage/hdf5/parser/session.h"

#include <search.h>
#include <string.h>

/* An entry that is yet to be described. */
typedef struct place {
    const char *path; /* for an attribute, its owner's */
    const char *name;
    bool is_attribute, may_dangle;
} place;

typedef struct known_group {
    unsigned long address[2];
    hdf5_range members, attributes;
} known_group;

typedef struct survey {
    hdf5_session *session;
    arena memory;
    LIST(place) places;
    const char *path; /* of the object that is being listed */
    void *groups;     /* a search tree, since links can form cycles */
} survey;

static herr_t add_place(survey *self, place next)
{
    hdf5_session_restart_timer(self->session, 0);
    return next.path && next.name && LIST_PUSH(&self->memory, &self->places, next) ? 0 : -1;
}

static herr_t add_member(hid_t group, const char *name, const H5L_info_t *link, void *data)
{
    (void)group;
    survey *self = data;
    const char *path = arena_format(&self->memory, "%s/%s", self->path[1] ? self->path : "", name);
    return add_place(
        self, (place){path, arena_string(&self->memory, name), .may_dangle = link->type != H5L_TYPE_HARD});
}

static herr_t add_attribute(hid_t object, const char *name, const H5A_info_t *attribute, void *data)
{
    (void)object;
    (void)attribute;
    survey *self = data;
    return add_place(self, (place){self->path, arena_string(&self->memory, name), .is_attribute = true});
}

static hdf5_range places_since(const survey *self, size_t first)
{
    return (hdf5_range){(uint32_t)first, (uint32_t)(self->places.count - first)};
}

static bool list_attributes(survey *self, hdf5_call *call, hid_t object, hdf5_range *attributes)
{
    size_t first = self->places.count;
    bool listed =
        hdf5_succeeded(call, H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, add_attribute, self));
    *attributes = places_since(self, first);
    return listed;
}

static bool list_members(survey *self, hdf5_call *call, hid_t group, hdf5_range *members)
{
    size_t first = self->places.count;
    bool listed = hdf5_succeeded(call, H5Literate(group, H5_INDEX_NAME, H5_ITER_INC, NULL, add_member, self));
    *members = places_since(self, first);
    return listed;
}

static int compare_addresses(const void *a, const void *b)
{
    return memcmp(((const known_group *)a)->address, ((const known_group *)b)->address,
                  sizeof(unsigned long[2]));
}

static bool describe_group(survey *self, hdf5_call *call, hid_t group, hdf5_facts *facts)
{
    H5G_stat_t status;
    known_group *fresh = arena_allocate(&self->memory, 1, sizeof *fresh);
    if (!fresh || !hdf5_succeeded(call, H5Gget_objinfo(group, ".", true, &status)))
        return false;
    memcpy(fresh->address, status.objno, sizeof fresh->address);
    known_group **known = tsearch(fresh, &self->groups, compare_addresses);
    if (!known)
        return error_out_of_memory(call->error);
    if (*known == fresh && !(list_members(self, call, group, &fresh->members) &&
                             list_attributes(self, call, group, &fresh->attributes)))
        return false;
    *facts =
        (hdf5_facts){.kind = HDF5_GROUP, .members = (*known)->members, .attributes = (*known)->attributes};
    return true;
}

static bool describe(survey *self, hdf5_call *call, place at, hdf5_facts *facts)
{
    hdf5_session *session = self->session;
    if (at.is_attribute) {
        hid_t attribute = hdf5_keep(
            call, H5Aopen_by_name(session->id, at.path, at.name, H5P_DEFAULT, session->link_access));
        return attribute >= 0 && hdf5_answer_values(session, call, attribute, false, facts);
    }
    session->met_external_link = false;
    hid_t object = H5Oopen(session->id, at.path, session->link_access);
    if (object < 0 && at.may_dangle) {
        facts->kind = session->met_external_link ? HDF5_EXTERNAL_LINK : HDF5_DANGLING_LINK;
        return !call->error->code;
    }
    if (hdf5_keep(call, object) < 0)
        return false;
    self->path = at.path;
    if (H5Iget_type(object) == H5I_GROUP)
        return describe_group(self, call, object, facts);
    facts->kind = HDF5_NAMED_TYPE;
    return list_attributes(self, call, object, &facts->attributes) &&
           (H5Iget_type(object) != H5I_DATASET || hdf5_answer_values(session, call, object, true, facts));
}

static bool add_entry(survey *self, place at)
{
    hdf5_session *session = self->session;
    hdf5_facts facts = {0};
    size_t start = session->answer.size;
    char *head = hdf5_session_extend(session, sizeof facts + hdf5_padded(strlen(at.name)));
    if (!head)
        return false;
    memcpy(head + sizeof facts, at.name, strlen(at.name) + 1);
    size_t contents = session->answer.size;

    hdf5_session_restart_timer(session, 0);
    hdf5_call call = hdf5_enter(session->error, session->file, at.path);
    bool described = describe(self, &call, at, &facts);
    hdf5_leave(&call);

    facts.name_size = strlen(at.name);
    facts.contents_size = session->answer.size - contents;
    memcpy(session->answer.bytes + start, &facts, sizeof facts);
    return described && hdf5_session_extend(session, hdf5_padded(facts.contents_size) - facts.contents_size);
}

static void leave_to_arena(void *group)
{
    (void)group;
}

bool hdf5_answer_catalog(hdf5_session *session)
{
    survey self = {.session = session, .memory = {.error = session->error}};
    bool sound = add_place(&self, (place){.path = "/", .name = ""}) == 0;
    for (size_t i = 0; sound && i < self.places.count; i++)
        sound = add_entry(&self, self.places.items[i]);
    tdestroy(self.groups, leave_to_arena);
    arena_free(&self.memory);
    return sound;
}
