/* TIFF images: gathering the samples of strips, tiles and planes, and turning them into colours. */
#include "data/codecs/tiff_file.h"

#include "core/base/integers.h"

#include <string.h>

enum {
    PALETTE_SIZE = 256
};

typedef uint8_t palette[PALETTE_SIZE][3];

/* What a pixel's samples mean. */
typedef struct pixel_form {
    int photometric, bits;
    int colors;  /* the samples that give its colour */
    int samples; /* with alpha */
    bool is_premultiplied;
} pixel_form;

/* A strip is a block as wide as the image. */
typedef struct block_grid {
    bool is_tiled;
    int64_t height, width; /* of a block */
    int planes, samples;   /* the second of a pixel in one plane */
    int64_t row_bytes;
} block_grid;

/* 0 for a colour space that cannot be read. */
static int color_count(const tiff_file *file, const pixel_form *form)
{
    switch (form->photometric) {
    case PHOTOMETRIC_MINISWHITE:
    case PHOTOMETRIC_MINISBLACK:
        return 1;
    case PHOTOMETRIC_PALETTE:
        return form->bits <= 8;
    case PHOTOMETRIC_RGB:
    case PHOTOMETRIC_YCBCR:
        return 3;
    case PHOTOMETRIC_SEPARATED:
        return tiff_short(file, TIFFTAG_INKSET, INKSET_CMYK) == INKSET_CMYK ? 4 : 0;
    default:
        return 0;
    }
}

static bool check_numbers(const tiff_file *file, int bits)
{
    int format = tiff_short(file, TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT);
    bool is_unsigned = format == SAMPLEFORMAT_UINT || format == SAMPLEFORMAT_VOID;
    return (is_unsigned && bits >= 1 && bits <= 16) ||
           FAIL(file->element->error, MR_UNSUPPORTED,
                "the TIFF image holds %s of %d bits; save it with unsigned integers of up to 16 bits, or as "
                "an array in a NumPy or HDF5 file",
                is_unsigned                  ? "integers"
                : format == SAMPLEFORMAT_INT ? "signed integers"
                                             : "floats",
                bits);
}

/* A fourth band beside RGB is kept as alpha is, whatever it holds. */
static bool read_bands(const tiff_file *file, pixel_form *form)
{
    uint16_t count = 0;
    const uint16_t *extras = NULL;
    file->TIFFGetFieldDefaulted(file->handle, TIFFTAG_EXTRASAMPLES, &count, &extras);
    bool has_alpha = form->photometric == PHOTOMETRIC_RGB || (count && *extras != EXTRASAMPLE_UNSPECIFIED);
    form->is_premultiplied = count && *extras == EXTRASAMPLE_ASSOCALPHA;
    return form->samples == form->colors || (form->samples == form->colors + 1 && has_alpha) ||
           FAIL(file->element->error, MR_UNSUPPORTED,
                "the TIFF image has %d bands, which are not colours and alpha; save it as grey or RGB, or as "
                "an array in a NumPy or HDF5 file",
                form->samples);
}

static bool read_form(const tiff_file *file, pixel_form *form)
{
    error_state *error = file->element->error;
    int compression = tiff_short(file, TIFFTAG_COMPRESSION, COMPRESSION_NONE);
    if (!file->TIFFIsCODECConfigured((uint16_t)compression))
        return FAIL(
            error, MR_UNSUPPORTED,
            "the TIFF image has compression %d, which libtiff cannot read; save it with LZW or Deflate",
            compression);
    *form = (pixel_form){.photometric = tiff_short(file, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISWHITE),
                         .bits = tiff_short(file, TIFFTAG_BITSPERSAMPLE, 1),
                         .samples = tiff_short(file, TIFFTAG_SAMPLESPERPIXEL, 1)};
    if (form->photometric == PHOTOMETRIC_YCBCR && form->samples == 1)
        form->photometric = PHOTOMETRIC_MINISBLACK;
    form->colors = color_count(file, form);
    if (!form->colors)
        return FAIL(
            error, MR_UNSUPPORTED,
            "the TIFF image's colour space (photometric %d) is not grey, RGB, YCbCr, CMYK or a palette "
            "of up to 256; save it as RGB",
            form->photometric);
    return check_numbers(file, form->bits) && read_bands(file, form);
}

/* Tiles overhang the image, and all of each is decoded. */
static bool read_grid(const tiff_file *file, const pixel_form *form, const decoded *image, block_grid *grid)
{
    bool is_tiled = file->TIFFIsTiled(file->handle);
    bool is_planar = tiff_short(file, TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG) == PLANARCONFIG_SEPARATE;
    int64_t height = is_tiled ? tiff_long(file, TIFFTAG_TILELENGTH, 0)
                              : smaller(tiff_long(file, TIFFTAG_ROWSPERSTRIP, UINT32_MAX), image->height);
    int64_t width = is_tiled ? tiff_long(file, TIFFTAG_TILEWIDTH, 0) : image->width;
    *grid = (block_grid){is_tiled, height, width, .planes = is_planar ? form->samples : 1,
                         .samples = is_planar ? 1 : form->samples};
    grid->row_bytes = divide_up(width * grid->samples * form->bits, 8);
    return (height && width && height <= MOST_PIXELS / width &&
            (image->height + height) * (image->width + width) <= 4 * MOST_PIXELS) ||
           FAIL(file->element->error, MR_UNSUPPORTED,
                "the TIFF image claims tiles of %" PRId64 "x%" PRId64
                ", which take it over the limit of 2^28 pixels; save it again",
                height, width);
}

/* The library leaves 16 bits in the machine's order. Other sizes are packed, from the highest bit on. */
static unsigned sample_at(const uint8_t *row, int64_t index, int bits)
{
    if (bits == 8)
        return row[index];
    if (bits == 16)
        return ((const uint16_t *)row)[index];
    int64_t first = index * bits;
    int bytes = (int)(first % 8 + bits + 7) / 8;
    return (unsigned)(read_unsigned(row + first / 8, bytes, true) >> (8 * bytes - first % 8 - bits)) &
           ((1U << bits) - 1);
}

/* Copies samples to every `step`th place of an image, from `first` on. */
static void place_samples(const uint8_t *row, int64_t count, int bits, const decoded *image, int64_t first,
                          int step)
{
    if (bits % 8 == 0 && step == 1)
        memcpy(image->pixels + first * bits / 8, row, (size_t)(count * bits / 8));
    else if (bits <= 8)
        for (int64_t i = 0; i < count; i++)
            image->pixels[first + i * step] = (uint8_t)sample_at(row, i, bits);
    else
        for (int64_t i = 0; i < count; i++)
            ((uint16_t *)image->pixels)[first + i * step] = (uint16_t)sample_at(row, i, bits);
}

/* Blocks are numbered by plane, then by row, then by column. */
static bool read_blocks(tiff_file *file, const block_grid *grid, int bits, const decoded *image)
{
    uint8_t *block = element_take(file->element, (size_t)grid->height, (size_t)grid->row_bytes);
    int64_t across = divide_up(image->width, grid->width);
    int64_t in_plane = across * divide_up(image->height, grid->height);
    for (int64_t number = 0; block && number < in_plane * grid->planes; number++) {
        int64_t top = number % in_plane / across * grid->height;
        int64_t left = number % across * grid->width;
        int64_t rows = smaller(grid->height, image->height - top);
        int64_t size = (grid->is_tiled ? grid->height : rows) * grid->row_bytes;
        tmsize_t got = (grid->is_tiled ? file->TIFFReadEncodedTile : file->TIFFReadEncodedStrip)(
            file->handle, (uint32_t)number, block, size);
        if (!tiff_check(file, got == size))
            return false;
        for (int64_t y = 0; y < rows; y++)
            place_samples(
                block + y * grid->row_bytes, smaller(grid->width, image->width - left) * grid->samples, bits,
                image, ((top + y) * image->width + left) * image->channels + number / in_plane, grid->planes);
    }
    return block != NULL;
}

/* Entries have 16 bits, but some programs write levels of 8. */
static bool read_palette(tiff_file *file, int bits, palette colors)
{
    const uint16_t *channels[3];
    if (!tiff_check(file, file->TIFFGetFieldDefaulted(file->handle, TIFFTAG_COLORMAP, &channels[0],
                                                      &channels[1], &channels[2])))
        return false;
    bool is_wide = false;
    for (int i = 0; i < 3 << bits; i++)
        is_wide |= channels[i % 3][i / 3] > UINT8_MAX;
    for (int i = 0; i < 3 << bits; i++)
        colors[i / 3][i % 3] = (uint8_t)(channels[i % 3][i / 3] >> (is_wide ? 8 : 0));
    return true;
}

/* Pillow keeps the high byte of deep colours. It has no levels for deep grey, which is rounded as a PNG's is.
 */
static unsigned level_of(const pixel_form *form, unsigned sample)
{
    unsigned most = (1U << form->bits) - 1;
    if (form->bits >= 8 && (form->colors > 1 || form->bits == 8))
        return sample >> (form->bits - 8);
    return (sample * 255 + most / 2) / most;
}

static unsigned color_of(const pixel_form *form, const unsigned *samples, palette colors, int channel)
{
    switch (form->photometric) {
    case PHOTOMETRIC_PALETTE:
        return colors[*samples][channel];
    case PHOTOMETRIC_MINISWHITE:
        return 255 - level_of(form, *samples);
    case PHOTOMETRIC_SEPARATED:
        return ((255 - level_of(form, samples[channel])) * (255 - level_of(form, samples[3])) + 127) / 255;
    default:
        return level_of(form, samples[channel]);
    }
}

static bool paint(mr_element *element, const pixel_form *form, palette colors, decoded *image)
{
    const uint8_t *stored = image->pixels;
    bool has_alpha = form->samples > form->colors;
    int color_channels = form->colors > 1 || form->photometric == PHOTOMETRIC_PALETTE ? 3 : 1;
    image->samples = SAMPLES_COLORS;
    if (!decoded_allocate(element, image, image->height, image->width, color_channels + has_alpha))
        return false;
    uint8_t *to = image->pixels;
    for (int64_t i = 0; i < image->height * image->width; i++) {
        unsigned samples[5] = {0};
        for (int s = 0; s < form->samples; s++)
            samples[s] = sample_at(stored, i * form->samples + s, form->bits > 8 ? 16 : 8);
        unsigned alpha = has_alpha ? level_of(form, samples[form->colors]) : 255;
        for (int c = 0; c < color_channels; c++) {
            unsigned level = color_of(form, samples, colors, c);
            *to++ = (uint8_t)(!form->is_premultiplied ? level
                              : alpha                 ? smaller(level * 255 / alpha, 255)
                                                      : 0);
        }
        if (has_alpha)
            *to++ = (uint8_t)alpha;
    }
    return true;
}

/* Fax compression usually stores white as 0. */
static void make_bilevel(const pixel_form *form, decoded *image)
{
    image->form = STORED_BILEVEL;
    for (int64_t i = 0; form->photometric == PHOTOMETRIC_MINISWHITE && i < image->height * image->width; i++)
        image->pixels[i] ^= 1;
}

static bool interpret(tiff_file *file, const pixel_form *form, bool wants_numbers, decoded *image)
{
    palette colors = {{0}};
    bool has_palette = form->photometric == PHOTOMETRIC_PALETTE;
    if (has_palette && !read_palette(file, form->bits, colors))
        return false;
    if (wants_numbers && has_palette && form->samples == 1)
        palette_resolve(image, *colors, (size_t)1 << form->bits, sizeof *colors);
    else if (wants_numbers && form->bits == 1 && form->samples == 1)
        make_bilevel(form, image);
    if (wants_numbers && form->photometric != PHOTOMETRIC_SEPARATED)
        return true;
    bool are_levels = form->bits == 8 && !form->is_premultiplied &&
                      (form->photometric == PHOTOMETRIC_MINISBLACK || form->photometric == PHOTOMETRIC_RGB);
    return are_levels || paint(file->element, form, colors, image);
}

/* The library undoes the subsampling. Asked for the file's own orientation, it turns nothing. */
static bool read_ycbcr(tiff_file *file, int orientation, decoded *image)
{
    uint32_t *pixels = element_take(file->element, (size_t)(image->height * image->width), sizeof *pixels);
    if (!pixels || !tiff_check(file, file->TIFFReadRGBAImageOriented(file->handle, (uint32_t)image->width,
                                                                     (uint32_t)image->height, pixels,
                                                                     orientation, true)))
        return false;
    image->channels = 3;
    for (int64_t i = 0; i < 3 * image->height * image->width; i++)
        image->pixels[i] = (uint8_t)(pixels[i / 3] >> i % 3 * 8);
    return true;
}

static bool read_image(tiff_file *file, decoded *image)
{
    pixel_form form;
    block_grid grid;
    bool wants_numbers = image->samples == SAMPLES_NUMBERS;
    if (!read_form(file, &form))
        return false;
    image->samples = form.bits > 8 ? SAMPLES_WIDE_NUMBERS : image->samples;
    if (!decoded_allocate(file->element, image, tiff_long(file, TIFFTAG_IMAGELENGTH, 0),
                          tiff_long(file, TIFFTAG_IMAGEWIDTH, 0), form.samples) ||
        !read_grid(file, &form, image, &grid))
        return false;
    int compression = tiff_short(file, TIFFTAG_COMPRESSION, COMPRESSION_NONE);
    if (compression == COMPRESSION_JPEG || compression == COMPRESSION_OJPEG)
        image->form = STORED_LOSSY;
    int orientation = tiff_short(file, TIFFTAG_ORIENTATION, ORIENTATION_TOPLEFT);
    bool done = form.photometric == PHOTOMETRIC_YCBCR ? read_ycbcr(file, orientation, image)
                                                      : read_blocks(file, &grid, form.bits, image) &&
                                                            interpret(file, &form, wants_numbers, image);
    return done && decoded_orient(file->element, image, orientation);
}

bool tiff_decode(mr_element *element, const uint8_t *bytes, size_t size, decoded *image)
{
    tiff_file file;
    bool done = tiff_open(&file, element, bytes, size) && read_image(&file, image);
    tiff_close(&file);
    return done;
}
