/* Reading rows from an array's chunks, through the filters deflate, shuffle and Fletcher-32. */
#include "core/storage/hdf5/array.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum {
    CHECKSUM_BYTES = 4,
    MOST_RATIO = 1100,       /* deflate cannot do better than 1032 to 1 */
    WORDS_PER_SUM = 1 << 16, /* few enough that their sums cannot overflow */
};

/* A chunk on its way through the filters. Each that moves bytes writes to `spare`, and swaps the two. */
typedef struct unpacking {
    uint8_t *bytes, *spare;
    size_t size, capacity;
} unpacking;

/* The part of a chunk that is wanted, with the strides in bytes along each axis. */
typedef struct block {
    int rank;
    int64_t extent[MR_MAX_RANK];
    size_t from_stride[MR_MAX_RANK], to_stride[MR_MAX_RANK];
    size_t from, to; /* where it starts, in the chunk and in the rows */
} block;

bool hdf5_chunks_are_sound(const hdf5_array *array)
{
    const hdf5_chunk *chunks = (const hdf5_chunk *)array->contents.bytes;
    size_t file_size = array->file->size;
    for (size_t i = 0; i < array->contents.size / sizeof *chunks; i++)
        if ((i && chunks[i].number <= chunks[i - 1].number) || chunks[i].offset > file_size ||
            chunks[i].size > file_size - chunks[i].offset)
            return false;
    return true;
}

void hdf5_fill(const hdf5_layout *layout, char *values, size_t size)
{
    memcpy(values, layout->fill, layout->width);
    for (size_t done = layout->width; done < size; done *= 2)
        memcpy(values + done, values, done < size - done ? done : size - done);
}

static uint64_t fold(uint64_t sum)
{
    return sum ? (sum - 1) % 0xffff + 1 : 0;
}

static uint32_t fletcher32(const uint8_t *bytes, size_t size)
{
    uint64_t low = 0, high = 0;
    for (size_t i = 0; i < size; low = fold(low), high = fold(high)) {
        for (size_t words = 0; words < WORDS_PER_SUM && i < size; words++, i += 2) {
            low += (uint64_t)bytes[i] << 8 | (i + 1 < size ? bytes[i + 1] : 0);
            high += low;
        }
    }
    return (uint32_t)(high << 16 | low);
}

static bool strip_checksum(unpacking *chunk)
{
    if (chunk->size < CHECKSUM_BYTES)
        return false;
    chunk->size -= CHECKSUM_BYTES;
    const uint8_t *end = chunk->bytes + chunk->size;
    uint32_t stored = end[0] | end[1] << 8 | end[2] << 16 | (uint32_t)end[3] << 24;
    uint32_t swapped = (stored & 0xff00ff00) >> 8 | (stored & 0x00ff00ff) << 8; /* as before HDF5 1.6.3 */
    uint32_t sum = fletcher32(chunk->bytes, chunk->size);
    return sum == stored || sum == swapped;
}

static void use_spare(unpacking *chunk, size_t size)
{
    *chunk = (unpacking){chunk->spare, chunk->bytes, size, chunk->capacity};
}

static void unshuffle(unpacking *chunk, size_t width)
{
    if (width == 1)
        return;
    size_t count = chunk->size / width;
    const uint8_t *restrict from = chunk->bytes;
    uint8_t *restrict to = chunk->spare;
    for (size_t byte = 0; byte < width; byte++)
        for (size_t i = 0; i < count; i++)
            to[i * width + byte] = from[byte * count + i];
    memcpy(to + count * width, from + count * width, chunk->size % width);
    use_spare(chunk, chunk->size);
}

static bool undo_filter(error_state *error, unpacking *chunk, hdf5_filter filter, size_t width)
{
    if (filter == HDF5_FLETCHER32)
        return strip_checksum(chunk);
    if (filter == HDF5_SHUFFLE) {
        unshuffle(chunk, width);
        return true;
    }
    uLongf size = chunk->capacity;
    int result = uncompress(chunk->spare, &size, chunk->bytes, chunk->size);
    use_spare(chunk, size);
    return result == Z_MEM_ERROR ? error_out_of_memory(error) : result == Z_OK;
}

static bool make_room(error_state *error, unpacking *chunk, size_t size)
{
    if (chunk->bytes && chunk->spare && size <= chunk->capacity)
        return true;
    memory_free(chunk->bytes);
    memory_free(chunk->spare);
    *chunk = (unpacking){memory_resize(error, NULL, size, 1), memory_resize(error, NULL, size, 1), 0, size};
    return chunk->bytes && chunk->spare;
}

/* So that a damaged shape asks for no memory. */
static bool can_fill_its_shape(const hdf5_layout *layout, const hdf5_chunk *stored)
{
    size_t least = hdf5_layout_chunk_bytes(layout);
    for (int i = 0; i < layout->filter_count; i++)
        least /= layout->filters[i] == HDF5_DEFLATE ? MOST_RATIO : 1;
    return stored->size >= least;
}

static bool unpack(error_state *error, const hdf5_array *array, const hdf5_chunk *stored, unpacking *chunk)
{
    const hdf5_layout *layout = array->layout;
    size_t size = hdf5_layout_chunk_bytes(layout);
    size_t largest = compressBound(size) + HDF5_MOST_FILTERS * CHECKSUM_BYTES; /* between two filters */
    if (!make_room(error, chunk, stored->size > largest ? stored->size : largest) ||
        !hdf5_read_bytes(error, array->file, stored->offset, chunk->bytes, stored->size))
        return false;
    chunk->size = stored->size;
    bool sound = true;
    for (int i = layout->filter_count - 1; sound && i >= 0; i--)
        sound =
            stored->skipped_filters >> i & 1 || undo_filter(error, chunk, layout->filters[i], layout->width);
    return (sound && chunk->size == size) ||
           hdf5_damaged(error, array->file,
                        "a chunk of an array cannot be unpacked, or its checksum is wrong");
}

static block block_of(const hdf5_layout *layout, uint64_t number, int64_t first, int64_t count)
{
    int64_t origin[MR_MAX_RANK];
    hdf5_layout_chunk_origin(layout, number, origin);
    block part = {.rank = (int)layout->rank};
    size_t from_stride = layout->width, to_stride = layout->width;
    for (int axis = part.rank - 1; axis >= 0; axis--) {
        int64_t low = axis ? 0 : first;
        int64_t high = axis ? layout->dims[axis] : first + count;
        int64_t start = origin[axis] > low ? origin[axis] : low;
        int64_t end = origin[axis] + layout->chunk[axis];
        part.extent[axis] = (end < high ? end : high) - start;
        part.from += (size_t)(start - origin[axis]) * from_stride;
        part.to += (size_t)(start - low) * to_stride;
        part.from_stride[axis] = from_stride;
        part.to_stride[axis] = to_stride;
        from_stride *= (size_t)layout->chunk[axis];
        to_stride *= (size_t)layout->dims[axis];
    }
    return part;
}

/* Drops the last axes that are whole on both sides, so that the last one left is the longest run of bytes. */
static block with_long_runs(block part)
{
    for (int last = part.rank - 1; last > 0; last--, part.rank--) {
        size_t run = (size_t)part.extent[last] * part.to_stride[last];
        if (run != part.to_stride[last - 1] || run != part.from_stride[last - 1])
            break;
    }
    return part;
}

/* Fills it if `from` is NULL. */
static void copy_block(const hdf5_layout *layout, const block *part, int axis, const uint8_t *from, char *to)
{
    size_t extent = (size_t)part->extent[axis];
    if (axis < part->rank - 1) {
        for (size_t i = 0; i < extent; i++)
            copy_block(layout, part, axis + 1, from ? from + i * part->from_stride[axis] : NULL,
                       to + i * part->to_stride[axis]);
    } else if (from) {
        memcpy(to, from, extent * part->to_stride[axis]);
    } else {
        hdf5_fill(layout, to, extent * part->to_stride[axis]);
    }
}

/* Without filters, only the rows that are wanted are read, and if they are whole, straight into their place.
 */
static bool read_unfiltered(error_state *error, const hdf5_array *array, const hdf5_chunk *stored,
                            const block *part, unpacking *chunk, char *to)
{
    size_t size = (size_t)part->extent[0] * part->from_stride[0];
    if (part->rank == 1)
        return hdf5_read_bytes(error, array->file, stored->offset + part->from, to, size);
    if (!make_room(error, chunk, size) ||
        !hdf5_read_bytes(error, array->file, stored->offset + part->from, chunk->bytes, size))
        return false;
    copy_block(array->layout, part, 0, chunk->bytes, to);
    return true;
}

static int compare_number(const void *number, const void *chunk)
{
    uint64_t left = *(const uint64_t *)number;
    uint64_t right = ((const hdf5_chunk *)chunk)->number;
    return (left > right) - (left < right);
}

static bool read_block(error_state *error, const hdf5_array *array, uint64_t number, const block *part,
                       unpacking *chunk, char *to)
{
    const hdf5_chunk *stored = bsearch(&number, array->contents.bytes, array->contents.size / sizeof *stored,
                                       sizeof *stored, compare_number);
    if (stored && !can_fill_its_shape(array->layout, stored))
        return hdf5_damaged(error, array->file, "a chunk of an array is too short");
    if (stored && !array->layout->filter_count)
        return read_unfiltered(error, array, stored, part, chunk, to);
    if (stored && !unpack(error, array, stored, chunk))
        return false;
    copy_block(array->layout, part, 0, stored ? chunk->bytes + part->from : NULL, to);
    return true;
}

bool hdf5_chunks_read(error_state *error, const hdf5_array *array, int64_t first, int64_t count, void *values)
{
    const hdf5_layout *layout = array->layout;
    uint64_t across = hdf5_layout_chunks_from(layout, 1);
    uint64_t end = (uint64_t)((first + count - 1) / layout->chunk[0] + 1) * across;
    unpacking chunk = {0};
    bool read = true;
    for (uint64_t number = (uint64_t)(first / layout->chunk[0]) * across; read && number < end; number++) {
        block part = with_long_runs(block_of(layout, number, first, count));
        read = read_block(error, array, number, &part, &chunk, (char *)values + part.to);
    }
    memory_free(chunk.bytes);
    memory_free(chunk.spare);
    return read;
}
