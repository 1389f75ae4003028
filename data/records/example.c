/* Parsing a tf.train.Example. */
#include "data/records/example.h"

#include "data/example.pb-c.h"

#include <stdio.h>
#include <string.h>

static void *take_for_parser(void *element, size_t size)
{
    return element_take(element, size, 1);
}

static void leave_to_element(void *element, void *memory)
{
    (void)element;
    (void)memory;
}

static feature list_of(const char *name, feature_kind kind, mr_dtype dtype, size_t count, const void *values)
{
    return (feature){
        name, kind, (int64_t)count, {name, dtype, MR_SHAPE((int64_t)count), values ? values : ""}};
}

static feature feature_of(const Wire__Feature *from)
{
    const Wire__Value *value = from->value;
    if (value && value->strings && value->strings->n_values) {
        const ProtobufCBinaryData *first = value->strings->values;
        feature strings = list_of(from->name, FEATURE_BYTES, MR_BYTES, first->len, first->data);
        strings.count = (int64_t)value->strings->n_values;
        return strings;
    }
    if (value && value->floats && value->floats->n_values)
        return list_of(from->name, FEATURE_FLOATS, MR_FLOAT32, value->floats->n_values,
                       value->floats->values);
    if (value && value->integers && value->integers->n_values)
        return list_of(from->name, FEATURE_INTEGERS, MR_INT64, value->integers->n_values,
                       value->integers->values);
    return (feature){.name = from->name};
}

bool example_parse(mr_element *element, const uint8_t *bytes, size_t size, example *parsed)
{
    ProtobufCAllocator allocator = {take_for_parser, leave_to_element, element};
    const Wire__Example *wire = wire__example__unpack(&allocator, size, bytes);
    if (!wire)
        return FAIL(element->error, MR_BAD_DATA,
                    "the record is not a tf.train.Example; write the file with those");
    size_t plain = wire->list ? wire->list->n_features : 0;
    parsed->count = plain + (wire->sequences ? wire->sequences->n_sequences : 0);
    parsed->features = element_take(element, parsed->count + 1, sizeof *parsed->features);
    for (size_t i = 0; parsed->features && i < parsed->count; i++)
        parsed->features[i] =
            i < plain ? feature_of(wire->list->features[i])
                      : (feature){wire->sequences->sequences[i - plain]->name, .kind = FEATURE_SEQUENCE};
    return parsed->features;
}

name_listing example_names(example features)
{
    enum {
        ROOM_FOR_A_NAME = 80
    };
    name_listing list = {"none"};
    size_t shown = 0, length = 0;
    for (; shown < features.count && length + ROOM_FOR_A_NAME < sizeof list.text; shown++)
        length += (size_t)snprintf(list.text + length, sizeof list.text - length, "%s\"%.60s\"",
                                   shown ? ", " : "", features.features[shown].name);
    if (shown < features.count)
        snprintf(list.text + length, sizeof list.text - length, ", ...");
    return list;
}
