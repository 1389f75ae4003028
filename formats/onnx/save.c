/* The ONNX file: the graph, with the versions and the metadata around it. */
#include "formats/onnx/onnx.h"

#include "core/base/text/json.h"
#include "core/base/text/text.h"
#include "core/storage/file.h"
#include "formats/onnx/convert/converter.h"

/* Those of ONNX 1.12, which every current runtime reads. */
enum {
    IR_VERSION = 8,
    OPERATOR_SET = 17,
};

/* A folder's name need not be valid UTF-8; then its other bytes are written as %XX. */
static json_t *legible_name(arena *memory, const char *name)
{
    json_t *valid = json_string(name);
    text escaped = {.memory = memory};
    for (const unsigned char *byte = (const unsigned char *)name; !valid && *byte; byte++)
        text_append(&escaped, *byte < 128 ? "%c" : "%%%02X", *byte);
    return valid ? valid : json_string(text_string(&escaped));
}

static const char *class_names_as_json(arena *memory, const char *const *names)
{
    json_t *list = json_array();
    for (; *names; names++)
        list = json_appended(list, legible_name(memory, *names));
    const char *copy = json_text(memory, list, 0);
    json_decref(list);
    return copy;
}

static bool write_message(error_state *error, const Onnx__ModelProto *message, file_writer *out)
{
    size_t size = onnx__model_proto__get_packed_size(message);
    if (size > INT32_MAX)
        return FAIL(error, MR_UNSUPPORTED, "it would take %zu MiB, and an ONNX file holds at most 2 GiB",
                    size >> 20);
    uint8_t *bytes = memory_allocate(error, size, 1);
    bool written = bytes && file_writer_append(out, bytes, onnx__model_proto__pack(message, bytes));
    memory_free(bytes);
    return written;
}

static bool write_model(arena *memory, const mr_model *model, Onnx__GraphProto *whole, file_writer *out)
{
    const char *facts[][2] = {
        {"class_names",
         model->signature.class_names ? class_names_as_json(memory, model->signature.class_names) : NULL},
        {"preprocessing", model->signature.preprocessing},
    };
    Onnx__StringStringEntryProto entries[COUNT_OF(facts)];
    Onnx__StringStringEntryProto *listed[COUNT_OF(facts)];
    Onnx__ModelProto message = ONNX__MODEL_PROTO__INIT;
    message.metadata_props = listed;
    for (size_t i = 0; i < COUNT_OF(facts); i++) {
        onnx__string_string_entry_proto__init(&entries[i]);
        entries[i].key = (char *)facts[i][0];
        entries[i].value = (char *)facts[i][1];
        if (entries[i].value)
            listed[message.n_metadata_props++] = &entries[i];
    }
    Onnx__OperatorSetIdProto operators = ONNX__OPERATOR_SET_ID_PROTO__INIT;
    operators.domain = (char *)"";
    operators.has_version = message.has_ir_version = true;
    operators.version = OPERATOR_SET;
    message.ir_version = IR_VERSION;
    message.opset_import = &(Onnx__OperatorSetIdProto *){&operators};
    message.n_opset_import = 1;
    message.producer_name = (char *)"Millrace";
    message.producer_version = (char *)MILLRACE_VERSION;
    message.graph = whole;
    return !memory->error->code && write_message(memory->error, &message, out);
}

bool onnx_write_file(mr_model *model, file_writer *out)
{
    error_state *error = model->base.memory.error;
    converter self = {.builder = {.memory = {.error = error}}, .model = model};
    trace traced_model;
    bool is_traced =
        trace_model(&traced_model, model) && model_list_weights(model) && model_initialize(model);
    Onnx__GraphProto *whole = is_traced ? convert_trace(&self, &traced_model) : NULL;
    bool saved = whole && write_model(&self.builder.memory, model, whole, out);
    if (error->code == MR_UNSUPPORTED)
        error_prefix(error, "%s", out->path);
    arena_free(&self.builder.memory);
    trace_free(&traced_model);
    return saved;
}
