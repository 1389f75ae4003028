/* JPEG images, through libjpeg-turbo. */
#include "data/codecs/codec.h"

#include "core/base/integers.h"
#include "data/codecs/ycbcr.h"

#include <setjmp.h>
#include <stdio.h>
#include <string.h>

#include <jpeglib.h>

#include <jerror.h>

enum {
    MOST_SCANS = 200, /* each is a pass over the whole image; encoders write about ten */
    ROWS_AT_ONCE = 16,
    LEAST_SMOOTHED_WIDTH = 5, /* the library only repeats the chroma of a narrower image */
};

typedef struct decoder {
    struct jpeg_decompress_struct jpeg;
    struct jpeg_error_mgr errors;
    struct jpeg_progress_mgr progress;
    mr_element *element;
    jmp_buf escape;
} decoder;

static void fail(j_common_ptr jpeg)
{
    decoder *self = (decoder *)jpeg;
    int code = jpeg->err->msg_code;
    char cause[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, cause);
    if (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER)
        codec_truncated(self->element, "JPEG");
    else if (code == JERR_IMAGE_TOO_BIG)
        error_set(
            self->element->error, MR_UNSUPPORTED,
            "the image claims a width of %u and a height of %u, which is too large; shrink it or remove it",
            self->jpeg.image_width, self->jpeg.image_height);
    else
        error_set(self->element->error, code == JERR_OUT_OF_MEMORY ? MR_OUT_OF_MEMORY : MR_BAD_DATA,
                  "the JPEG image cannot be decoded (%s); save it again or remove it", cause);
    longjmp(self->escape, 1);
}

/* The library only warns when it makes up pixels. */
static void check_warning(j_common_ptr jpeg, int level)
{
    int code = jpeg->err->msg_code;
    if (level < 0 && code != JWRN_EXTRANEOUS_DATA && code != JWRN_JFIF_MAJOR && code != JWRN_ADOBE_XFORM &&
        code != JWRN_NOT_SEQUENTIAL)
        fail(jpeg);
}

static void check_scans(j_common_ptr jpeg)
{
    decoder *self = (decoder *)jpeg;
    if (self->jpeg.input_scan_number <= MOST_SCANS)
        return;
    error_set(self->element->error, MR_UNSUPPORTED, "the JPEG image has over %d scans; save it again",
              MOST_SCANS);
    longjmp(self->escape, 1);
}

static int orientation_of(const struct jpeg_decompress_struct *jpeg)
{
    static const char prefix[] = "Exif\0";
    for (jpeg_saved_marker_ptr marker = jpeg->marker_list; marker; marker = marker->next)
        if (marker->data_length > sizeof prefix && memcmp(marker->data, prefix, sizeof prefix) == 0)
            return exif_orientation(marker->data + sizeof prefix, marker->data_length - sizeof prefix);
    return 0;
}

/* Adobe's programs store the inks inverted. */
static void convert_inks(decoded *image, bool is_inverted)
{
    int flip = is_inverted ? 0 : 255;
    for (int64_t i = 0; i < image->height * image->width; i++) {
        int black = image->pixels[4 * i + 3] ^ flip;
        for (int c = 0; c < 3; c++)
            image->pixels[3 * i + c] = (uint8_t)(((image->pixels[4 * i + c] ^ flip) * black + 127) / 255);
    }
    image->channels = 3;
}

static void read_scanlines(struct jpeg_decompress_struct *jpeg, const decoded *image)
{
    while (jpeg->output_scanline < jpeg->output_height) {
        JSAMPROW rows[ROWS_AT_ONCE];
        JDIMENSION count = 0;
        for (; count < ROWS_AT_ONCE && jpeg->output_scanline + count < jpeg->output_height; count++)
            rows[count] = image->pixels + (jpeg->output_scanline + count) * image->width * image->channels;
        jpeg_read_scanlines(jpeg, rows, count);
    }
}

/* Whether there is one sample of Cb and of Cr for every 2x2 of luma. */
static bool has_usual_planes(const struct jpeg_decompress_struct *jpeg)
{
    bool has = jpeg->jpeg_color_space == JCS_YCbCr && jpeg->image_width >= LEAST_SMOOTHED_WIDTH;
    for (int i = 0; has && i < jpeg->num_components; i++)
        has = jpeg->comp_info[i].h_samp_factor == (i ? 1 : 2) &&
              jpeg->comp_info[i].v_samp_factor == (i ? 1 : 2);
    return has;
}

/* The last two strips of a plane. A strip's last row of pixels needs chroma from the next. */
typedef struct plane {
    JSAMPROW rows[2 * ROWS_AT_ONCE];
    int64_t strip_rows, height, width;
} plane;

static bool plane_allocate(mr_element *element, plane *self, const jpeg_component_info *component)
{
    *self = (plane){.strip_rows = component->v_samp_factor * DCTSIZE,
                    .height = component->downsampled_height,
                    .width = component->downsampled_width};
    size_t stride = (size_t)round_up(self->width, YCBCR_MARGIN) + YCBCR_MARGIN;
    uint8_t *bytes = element_take(element, 2 * (size_t)self->strip_rows + 1, stride);
    for (int64_t i = 0; bytes && i < 2 * self->strip_rows; i++)
        self->rows[i] = bytes + YCBCR_MARGIN - (uintptr_t)bytes % YCBCR_MARGIN + (size_t)i * stride;
    return bytes != NULL;
}

/* A row outside the plane is its nearest. */
static JSAMPARRAY plane_row(plane *self, int64_t y)
{
    return &self->rows[smaller(larger(y, 0), self->height - 1) & (2 * self->strip_rows - 1)];
}

static void read_strip(struct jpeg_decompress_struct *jpeg, plane *planes)
{
    JSAMPARRAY strips[3];
    for (int i = 0; i < 3; i++)
        strips[i] = plane_row(&planes[i], jpeg->output_scanline / ROWS_AT_ONCE * planes[i].strip_rows);
    jpeg_read_raw_data(jpeg, strips, ROWS_AT_ONCE);
    for (int i = 1; i < 3; i++) {
        for (JSAMPARRAY row = strips[i]; row < strips[i] + planes[i].strip_rows; row++) {
            (*row)[-1] = (*row)[0];
            (*row)[planes[i].width] = (*row)[planes[i].width - 1];
        }
    }
}

static bool read_planes(decoder *self, ycbcr_fn *convert, const decoded *image)
{
    plane planes[3];
    for (int i = 0; i < 3; i++)
        if (!plane_allocate(self->element, &planes[i], &self->jpeg.comp_info[i]))
            return false;
    for (int64_t y = 0; y < image->height; y++) {
        if (smaller(y + 1, image->height - 1) >= self->jpeg.output_scanline)
            read_strip(&self->jpeg, planes);
        ycbcr_row row = {.luma = *plane_row(planes, y)};
        for (int i = 0; i < 2; i++) {
            row.nearer[i] = *plane_row(&planes[1 + i], y / 2);
            row.farther[i] = *plane_row(&planes[1 + i], y / 2 + (y % 2 ? 1 : -1));
        }
        convert(&row, image->width, image->pixels + 3 * y * image->width);
    }
    return true;
}

static bool read_pixels(decoder *self, const uint8_t *bytes, size_t size, decoded *image)
{
    struct jpeg_decompress_struct *jpeg = &self->jpeg;
    jpeg_create_decompress(jpeg);
    jpeg->progress = &self->progress;
    jpeg_mem_src(jpeg, bytes, size);
    jpeg_save_markers(jpeg, JPEG_APP0 + 1, 0xffff);
    jpeg_read_header(jpeg, TRUE);
    if (jpeg->out_color_space == JCS_UNKNOWN)
        return FAIL(self->element->error, MR_UNSUPPORTED, "the JPEG image has %d channels; save it as RGB",
                    jpeg->num_components);
    if (!decoded_allocate(self->element, image, jpeg->image_height, jpeg->image_width, jpeg->num_components))
        return false;
    int orientation = orientation_of(jpeg);
    jpeg->dct_method = JDCT_ISLOW;
    ycbcr_fn *convert = has_usual_planes(jpeg) ? ycbcr_converter() : NULL;
    jpeg->raw_data_out = convert != NULL;
    jpeg_start_decompress(jpeg);
    if (!convert)
        read_scanlines(jpeg, image);
    else if (!read_planes(self, convert, image))
        return false;
    if (jpeg->out_color_space == JCS_CMYK)
        convert_inks(image, jpeg->saw_Adobe_marker);
    return decoded_orient(self->element, image, orientation);
}

static bool read_or_escape(decoder *self, const uint8_t *bytes, size_t size, decoded *image)
{
    if (setjmp(self->escape))
        return false;
    return read_pixels(self, bytes, size, image);
}

bool jpeg_decode(mr_element *element, const uint8_t *bytes, size_t size, decoded *image)
{
    decoder self = {.element = element, .progress.progress_monitor = check_scans};
    self.jpeg.err = jpeg_std_error(&self.errors);
    self.errors.error_exit = fail;
    self.errors.emit_message = check_warning;
    bool done = read_or_escape(&self, bytes, size, image);
    jpeg_destroy_decompress(&self.jpeg);
    return done;
}
