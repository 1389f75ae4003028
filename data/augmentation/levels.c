/* Changes of the levels in an image of bytes, as torchvision computes them for tensors. */
#include "data/augmentation/levels.h"

#include <math.h>
#include <stdbool.h>

enum {
    LEVELS = 256,
    WHITE = LEVELS - 1,
};

static int64_t pixel_count(const byte_image *image)
{
    return image->height * image->width;
}

static uint8_t truncated(float level)
{
    return (uint8_t)(level < 0 ? 0 : level > WHITE ? WHITE : level);
}

/* Moves a level away from a plainer one. */
static uint8_t push_away(int level, float plain, double amount)
{
    return truncated((float)(1 + amount) * (float)level + (float)-amount * plain);
}

static uint8_t grey_of(const byte_image *image, const uint8_t *pixel)
{
    if (image->colors == 1)
        return *pixel;
    return (uint8_t)(0.2989F * (float)pixel[0] + 0.587F * (float)pixel[1] + 0.114F * (float)pixel[2]);
}

static void look_up_channel(const byte_image *from, int64_t channel, const uint8_t *table, uint8_t *to)
{
    const uint8_t *pixels = from->pixels;
    int64_t channels = from->channels;
    for (int64_t at = channel, end = pixel_count(from) * channels; at < end; at += channels)
        to[at] = table[pixels[at]];
}

static void look_up(const byte_image *from, const uint8_t *table, uint8_t *to)
{
    for (int64_t c = 0; c < from->colors; c++)
        look_up_channel(from, c, table, to);
}

static void push_all_away(const byte_image *from, float plain, double amount, uint8_t *to)
{
    uint8_t table[LEVELS];
    for (int level = 0; level < LEVELS; level++)
        table[level] = push_away(level, plain, amount);
    look_up(from, table, to);
}

void levels_brightness(const byte_image *from, double amount, uint8_t *to)
{
    push_all_away(from, 0, amount, to);
}

void levels_contrast(const byte_image *from, double amount, uint8_t *to)
{
    int64_t sum = 0;
    for (int64_t i = 0; i < pixel_count(from); i++)
        sum += grey_of(from, from->pixels + i * from->channels);
    push_all_away(from, (float)((double)sum / (double)pixel_count(from)), amount, to);
}

void levels_saturation(const byte_image *from, double amount, uint8_t *to)
{
    const byte_image image = *from;
    for (int64_t at = 0; image.colors == 3 && at < pixel_count(&image) * image.channels;
         at += image.channels) {
        float grey = grey_of(&image, image.pixels + at);
        for (int c = 0; c < 3; c++)
            to[at + c] = push_away(image.pixels[at + c], grey, amount);
    }
}

/* The mean of nine neighbours, of which the middle one counts five times. */
static int blurred(const uint8_t *middle, int64_t across, int64_t down)
{
    int sum = 4 * *middle;
    for (int64_t row = -down; row <= down; row += down)
        sum += middle[row - across] + middle[row] + middle[row + across];
    return (sum + 6) / 13;
}

void levels_sharpness(const byte_image *from, double amount, uint8_t *to)
{
    const byte_image image = *from;
    int64_t stride = image.width * image.channels;
    for (int64_t y = 0; y < image.height; y++) {
        for (int64_t x = 0; x < image.width; x++) {
            bool is_inside = y > 0 && y < image.height - 1 && x > 0 && x < image.width - 1;
            int64_t start = y * stride + x * image.channels;
            for (int64_t at = start; at < start + image.colors; at++) {
                int plain = is_inside ? blurred(image.pixels + at, image.channels, stride) : image.pixels[at];
                to[at] = push_away(image.pixels[at], (float)plain, amount);
            }
        }
    }
}

void levels_posterize(const byte_image *from, double amount, uint8_t *to)
{
    int dropped = (int)lrint(amount);
    uint8_t table[LEVELS];
    for (int level = 0; level < LEVELS; level++)
        table[level] = (uint8_t)(level >> dropped << dropped);
    look_up(from, table, to);
}

void levels_solarize(const byte_image *from, double amount, uint8_t *to)
{
    uint8_t table[LEVELS];
    for (int level = 0; level < LEVELS; level++)
        table[level] = (uint8_t)(WHITE - level <= amount ? WHITE - level : level);
    look_up(from, table, to);
}

typedef struct histogram {
    int64_t counts[LEVELS];
    int darkest, brightest;
} histogram;

static histogram histogram_of(const byte_image *image, int64_t channel)
{
    histogram found = {.brightest = WHITE};
    for (int64_t i = 0; i < pixel_count(image); i++)
        found.counts[image->pixels[i * image->channels + channel]]++;
    while (found.darkest < WHITE && !found.counts[found.darkest])
        found.darkest++;
    while (found.brightest > 0 && !found.counts[found.brightest])
        found.brightest--;
    return found;
}

void levels_autocontrast(const byte_image *from, double amount, uint8_t *to)
{
    (void)amount;
    for (int64_t c = 0; c < from->colors; c++) {
        histogram found = histogram_of(from, c);
        if (found.darkest == found.brightest)
            continue;
        float scale = 1 / (float)(found.brightest - found.darkest) * WHITE;
        uint8_t table[LEVELS];
        for (int level = 0; level < LEVELS; level++)
            table[level] = truncated((float)(level - found.darkest) * scale);
        look_up_channel(from, c, table, to);
    }
}

void levels_equalize(const byte_image *from, double amount, uint8_t *to)
{
    (void)amount;
    for (int64_t c = 0; c < from->colors; c++) {
        histogram found = histogram_of(from, c);
        int64_t step = (pixel_count(from) - found.counts[found.brightest]) / WHITE;
        if (!step)
            continue;
        uint8_t table[LEVELS];
        for (int64_t level = 0, darker = 0; level < LEVELS; darker += found.counts[level++]) {
            int64_t rank = (darker + step / 2) / step;
            table[level] = (uint8_t)(rank < WHITE ? rank : WHITE);
        }
        look_up_channel(from, c, table, to);
    }
}
