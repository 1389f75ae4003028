/* The fuzz target for safetensors files. */
#include "formats/hub/safetensors.h"
#include "core/base/array.h"
#include "tests/fuzz/targets.h"

#include <endian.h>
#include <string.h>

/* An input that starts with "{" is a header's line, and then the data. It gets its length here. */
static const char *write_file(const fuzz_input *input)
{
    const uint8_t *end =
        input->size && input->bytes[0] == '{' ? memchr(input->bytes, '\n', input->size) : NULL;
    uint64_t length = htole64(end ? (uint64_t)(end + 1 - input->bytes) : 0);
    size_t start = end ? sizeof length : 0;
    uint8_t *bytes = arena_allocate(input->memory, start + input->size + 1, 1);
    memcpy(bytes, &length, start);
    memcpy(bytes + start, fuzz_text(input), input->size);
    return fuzz_file(input, "model.safetensors", bytes, start + input->size);
}

bool fuzz_safetensors(const fuzz_input *input)
{
    file_tensors tensors = {0};
    bool is_read = safetensors_read(input->mr, input->memory, write_file(input), &tensors);
    for (size_t i = 0; is_read && i < tensors.count; i++) {
        const file_tensor *tensor = &tensors.items[i];
        size_t end = i + 1 < tensors.count ? tensor[1].offset : tensor->file->size;
        REQUIRE(tensor->offset <= end && end - tensor->offset == tensor->size);
        size_t size = tensor->dtype == MR_BYTES ? tensor->size : dtype_size(tensor->dtype);
        REQUIRE(tensor->dtype == MR_BYTES ||
                (!__builtin_mul_overflow(size, mr_shape_size(tensor->shape), &size) && size == tensor->size));
    }
    REQUIRE(fuzz_succeeded(input) == is_read);
    return is_read;
}
