/* Turning a trace into ONNX nodes. Every value between the inputs and the outputs is float32, but for
 * int64 where the tensor is int32. */
#ifndef FORMATS_ONNX_CONVERT_CONVERTER_H
#define FORMATS_ONNX_CONVERT_CONVERTER_H

#include "formats/onnx/convert/nodes.h"
#include "formats/onnx/trace/trace.h"

/* An open size, and the axis of a value from which a runtime can read it. */
typedef struct known_size {
    extent size;
    const char *value;
    int axis;
    const char *label; /* if the value is an input */
} known_size;

typedef struct known_value {
    const char *name;
    bool is_needed;
} known_value;

typedef struct converter {
    onnx_builder builder;
    const mr_model *model;
    LIST(known_value) values; /* by the id of a tensor in the first probe */
    LIST(known_size) sizes;
} converter;

typedef const char *conversion(converter *self, traced x);

/* convert.c */

Onnx__GraphProto *convert_trace(converter *self, const trace *traced_model);
bool convert_tensors(converter *self, const traced_list *tensors);

/* Call it after adding tensors to the first probe's graph. */
bool make_room_for_values(converter *self, const graph *first);

mr_dtype value_type(traced x);
const char *value_of(const converter *self, traced x);
const char *operand_of(const converter *self, traced x, size_t index);

/* sizes.c */

/* Notes the open sizes of a value, the first time that each appears. An input's are given labels. */
bool sizes_note(converter *self, traced x, const char *value, bool is_input);
const known_size *sizes_find(const converter *self, extent size);

/* The sizes as a list of int64. Fails if one is no product or multiple of known ones, plus a constant. */
const char *sizes_value(converter *self, const extent *sizes, size_t count);
const char *sizes_refuse(converter *self);

bool sizes_declare(converter *self, end_list *ends, traced_end end);

/* arithmetic.c */
conversion convert_constant, convert_map, convert_reduce, convert_matmul, convert_gather, convert_random;

/* The product that x is a reshaping of, on operands in their own shapes. Else NULL, without an error. */
conversion convert_reshaped_product;

/* structure.c */
conversion convert_reshape, convert_transpose, convert_broadcast, convert_slice, convert_pad,
    convert_concatenate;

/* scan.c */
conversion convert_scan;

/* windows.c */
conversion convert_convolution, convert_transposed_convolution, convert_max_pool;

#endif
