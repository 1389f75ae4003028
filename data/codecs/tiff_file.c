/* Opening a TIFF file in memory, with handlers of its own, so that libtiff neither prints nor tells the
 * program's. */
#include "data/codecs/tiff_file.h"

#include <stdio.h>
#include <string.h>

#define LIBRARY "libtiff.so.6"

enum {
    MOST_DIRECTORIES = 64 /* an image, and its previews and masks */
};

static bool load(tiff_file *api)
{
    const library_symbol symbols[] = {TIFF_FUNCTIONS(LIBRARY_SYMBOL)};
    return library_load(api->element->error, NEVER_SKIPPED, LIBRARY, "TIFF images need libtiff", symbols,
                        COUNT_OF(symbols));
}

static tmsize_t read_bytes(thandle_t handle, void *bytes, tmsize_t size)
{
    tiff_file *self = handle;
    if (self->position > self->size || (uint64_t)size > self->size - self->position) {
        self->has_run_out = true;
        return 0;
    }
    memcpy(bytes, self->bytes + self->position, (size_t)size);
    self->position += (uint64_t)size;
    return size;
}

static toff_t seek(thandle_t handle, toff_t offset, int whence)
{
    tiff_file *self = handle;
    self->position = offset + (whence == SEEK_CUR ? self->position : whence == SEEK_END ? self->size : 0);
    return self->position;
}

static toff_t size_of(thandle_t handle)
{
    return ((const tiff_file *)handle)->size;
}

static int keep_bytes(thandle_t handle)
{
    (void)handle;
    return 0;
}

/* Both handlers return 1, which keeps a message from those that the whole process shares. */
__attribute__((format(printf, 4, 0))) static int note_error(TIFF *handle, void *user_data, const char *module,
                                                            const char *format, va_list arguments)
{
    (void)handle;
    (void)module;
    tiff_file *self = user_data;
    if (!*self->fault)
        vsnprintf(self->fault, sizeof self->fault, format, arguments);
    return 1;
}

/* These decoders only warn of damage, and make pixels up. */
__attribute__((format(printf, 4, 0))) static int
note_warning(TIFF *handle, void *user_data, const char *module, const char *format, va_list arguments)
{
    static const char *const lenient[] = {"JPEGLib", "LibJpeg", "Fax"};
    for (size_t i = 0; module && i < COUNT_OF(lenient); i++)
        if (strncmp(module, lenient[i], strlen(lenient[i])) == 0)
            return note_error(handle, user_data, module, format, arguments);
    return 1;
}

bool tiff_check(tiff_file *self, bool has_succeeded)
{
    if (self->has_run_out)
        return codec_truncated(self->element, "TIFF");
    return (has_succeeded && !*self->fault) ||
           FAIL(self->element->error, MR_BAD_DATA,
                "the TIFF image is damaged (%s); fetch it again or remove it",
                *self->fault ? self->fault : "a part of it cannot be read");
}

/* The library reports a faulty field that it can do without, and goes on. */
static bool check_directory(tiff_file *self, bool is_read)
{
    if (is_read)
        *self->fault = '\0';
    return tiff_check(self, is_read);
}

int tiff_short(const tiff_file *self, uint32_t tag, uint16_t fallback)
{
    self->TIFFGetFieldDefaulted(self->handle, tag, &fallback);
    return fallback;
}

int64_t tiff_long(const tiff_file *self, uint32_t tag, uint32_t fallback)
{
    self->TIFFGetFieldDefaulted(self->handle, tag, &fallback);
    return fallback;
}

static bool is_page(const tiff_file *self)
{
    return !(tiff_long(self, TIFFTAG_SUBFILETYPE, 0) & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK));
}

/* Smaller copies may follow the image, but another page would be lost. */
static bool check_single_page(tiff_file *self)
{
    if (!is_page(self))
        return FAIL(
            self->element->error, MR_UNSUPPORTED,
            "this TIFF file starts with a preview, as a camera's raw file does; convert it to JPEG or "
            "PNG");
    bool is_stack = tiff_long(self, TIFFTAG_IMAGEDEPTH, 1) > 1;
    int directories = 1;
    for (; !is_stack && !self->TIFFLastDirectory(self->handle); directories++) {
        if (!check_directory(self, self->TIFFReadDirectory(self->handle)))
            return false;
        is_stack = is_page(self) || directories == MOST_DIRECTORIES;
    }
    if (is_stack)
        return FAIL(self->element->error, MR_UNSUPPORTED,
                    "this TIFF file is a stack of pages; save each as a file of its own");
    return directories == 1 || check_directory(self, self->TIFFSetDirectory(self->handle, 0));
}

bool tiff_open(tiff_file *self, mr_element *element, const uint8_t *bytes, size_t size)
{
    *self = (tiff_file){.element = element, .bytes = bytes, .size = size};
    if (!load(self))
        return false;
    TIFFOpenOptions *options = self->TIFFOpenOptionsAlloc();
    if (!options)
        return error_out_of_memory(element->error);
    self->TIFFOpenOptionsSetErrorHandlerExtR(options, note_error, self);
    self->TIFFOpenOptionsSetWarningHandlerExtR(options, note_warning, self);
    self->TIFFOpenOptionsSetMaxSingleMemAlloc(options, MOST_TIFF_BLOCK_BYTES);
    /* It is opened to read, so the function for writing is never called. */
    self->handle = self->TIFFClientOpenExt("the file", "r", self, read_bytes, read_bytes, seek, keep_bytes,
                                           size_of, NULL, NULL, options);
    self->TIFFOpenOptionsFree(options);
    return check_directory(self, self->handle) && check_single_page(self);
}

void tiff_close(tiff_file *self)
{
    if (self->handle)
        self->TIFFClose(self->handle);
}
