/* The first frame of GIF images, through giflib. */
#include "data/codecs/codec.h"

#include <gif_lib.h>
#include <string.h>

typedef struct decoder {
    const uint8_t *next, *end;
    bool has_run_out;
    int transparent; /* a palette index, or -1 */
} decoder;

static int read_bytes(GifFileType *gif, GifByteType *bytes, int size)
{
    decoder *self = gif->UserData;
    self->has_run_out |= size > self->end - self->next;
    if (self->has_run_out)
        return 0;
    memcpy(bytes, self->next, (size_t)size);
    self->next += size;
    return size;
}

static bool read_extension(GifFileType *gif)
{
    decoder *self = gif->UserData;
    int code;
    GifByteType *part;
    GraphicsControlBlock control;
    if (!DGifGetExtension(gif, &code, &part))
        return false;
    if (part && code == GRAPHICS_EXT_FUNC_CODE && DGifExtensionToGCB(part[0], part + 1, &control))
        self->transparent = control.TransparentColor;
    while (part)
        if (!DGifGetExtensionNext(gif, &part))
            return false;
    return true;
}

static bool find_frame(GifFileType *gif)
{
    for (GifRecordType type; DGifGetRecordType(gif, &type);) {
        if (type == IMAGE_DESC_RECORD_TYPE)
            return DGifGetImageDesc(gif);
        if (type != EXTENSION_RECORD_TYPE || !read_extension(gif))
            break;
    }
    return false;
}

static bool read_indices(GifFileType *gif, uint8_t *indices, int64_t width)
{
    static const struct {
        int first, stride;
    } passes[] = {{0, 1}, {0, 8}, {4, 8}, {2, 4}, {1, 2}};
    const GifImageDesc *frame = &gif->Image;
    for (size_t pass = frame->Interlace; pass < (frame->Interlace ? COUNT_OF(passes) : 1); pass++)
        for (int y = passes[pass].first; frame->Width && y < frame->Height; y += passes[pass].stride)
            if (!DGifGetLine(gif, indices + (frame->Top + y) * width + frame->Left, frame->Width))
                return false;
    return true;
}

static void paint(decoded *image, const uint8_t *indices, const ColorMapObject *palette, int transparent)
{
    for (int64_t i = 0; i < image->height * image->width; i++) {
        GifColorType color =
            indices[i] < palette->ColorCount ? palette->Colors[indices[i]] : (GifColorType){0};
        uint8_t pixel[] = {color.Red, color.Green, color.Blue, indices[i] == transparent ? 0 : 255};
        memcpy(image->pixels + 4 * i, pixel, sizeof pixel);
    }
}

static bool read_frame(mr_element *element, GifFileType *gif, decoded *image)
{
    const decoder *self = gif->UserData;
    const GifImageDesc *frame = &gif->Image;
    const ColorMapObject *palette = frame->ColorMap ? frame->ColorMap : gif->SColorMap;
    int height = frame->Top + frame->Height > gif->SHeight ? frame->Top + frame->Height : gif->SHeight;
    int width = frame->Left + frame->Width > gif->SWidth ? frame->Left + frame->Width : gif->SWidth;
    if (!palette ||
        !decoded_allocate(element, image, height, width, image->samples == SAMPLES_NUMBERS ? 1 : 4))
        return false;
    size_t count = (size_t)height * (size_t)width;
    uint8_t *indices = image->samples == SAMPLES_NUMBERS ? image->pixels : element_take(element, count, 1);
    if (!indices ||
        !read_indices(gif, memset(indices, self->transparent < 0 ? 0 : self->transparent, count), width))
        return false;
    if (image->samples == SAMPLES_NUMBERS)
        palette_resolve(image, (const uint8_t *)palette->Colors, (size_t)palette->ColorCount,
                        sizeof *palette->Colors);
    else
        paint(image, indices, palette, self->transparent);
    return true;
}

bool gif_decode(mr_element *element, const uint8_t *bytes, size_t size, decoded *image)
{
    decoder self = {.next = bytes, .end = bytes + size, .transparent = -1};
    int ignored;
    GifFileType *gif = DGifOpen(&self, read_bytes, &ignored);
    bool done = gif && find_frame(gif) && read_frame(element, gif, image);
    if (gif)
        DGifCloseFile(gif, &ignored);
    if (!done && self.has_run_out)
        return codec_truncated(element, "GIF");
    return done || FAIL(element->error, MR_BAD_DATA, "the GIF image is damaged; fetch it again or remove it");
}
