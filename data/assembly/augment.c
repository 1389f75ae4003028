/* The names of augmentations, and the moderate random stages that they stand for. */
#include "data/assembly/augment.h"

#include "core/base/text/text.h"

#include <millrace/images.h>

enum {
    FLIP,
    FLIP_VERTICAL,
    CROP,
    ROTATE,
    SHIFT,
    ZOOM,
    SHEAR,
    BRIGHTNESS,
    CONTRAST,
    SATURATION,
    HUE,
    RAND_AUGMENT,
    ERASE,
    AUGMENTATION_COUNT,
};

static const struct {
    const char *name;
    double amount;
} augmentations[AUGMENTATION_COUNT] = {
    [FLIP] = {"flip", 1},           [FLIP_VERTICAL] = {"flip-vertical", 1},
    [CROP] = {"crop", 0.6},         [ROTATE] = {"rotate", 15},
    [SHIFT] = {"shift", 0.1},       [ZOOM] = {"zoom", 0.15},
    [SHEAR] = {"shear", 10},        [BRIGHTNESS] = {"brightness", 0.15},
    [CONTRAST] = {"contrast", 0.2}, [SATURATION] = {"saturation", 0.3},
    [HUE] = {"hue", 0.05},          [RAND_AUGMENT] = {"randaugment", 9},
    [ERASE] = {"erase", 0.5},
};

static mr_dataset *refuse_augmentation(mr_dataset *data, const char *name)
{
    if (text_equal(name, "mixup") || text_equal(name, "cutmix"))
        return dataset_refuse(data, "%s needs batches; put mr_dataset_random_mix after mr_dataset_batch",
                              name);
    text known = {.memory = &data->base.memory};
    for (int i = 0; i < AUGMENTATION_COUNT; i++)
        text_append(&known, "%s%s", i ? ", " : "", augmentations[i].name);
    return dataset_refuse(data, "there is no augmentation \"%s\"; choose among %s, or mixup and cutmix", name,
                          text_string(&known));
}

mr_dataset *augment_by_names(mr_dataset *data, const char *const *names)
{
    double amounts[AUGMENTATION_COUNT] = {0};
    for (; data && names && *names; names++) {
        int kind = 0;
        while (kind < AUGMENTATION_COUNT && !text_equal(*names, augmentations[kind].name))
            kind++;
        if (kind == AUGMENTATION_COUNT)
            return refuse_augmentation(data, *names);
        amounts[kind] = augmentations[kind].amount;
    }
    if (amounts[CROP] > 0)
        data = mr_dataset_random_resized_crop(data, .least_area = amounts[CROP]);
    if (amounts[FLIP] + amounts[FLIP_VERTICAL] > 0)
        data = mr_dataset_random_flip(data, amounts[FLIP] > 0, amounts[FLIP_VERTICAL] > 0);
    if (amounts[ROTATE] + amounts[SHEAR] + amounts[SHIFT] + amounts[ZOOM] > 0)
        data = mr_dataset_random_warp(data, amounts[ROTATE], amounts[SHEAR], amounts[SHIFT],
                                      .zoom = amounts[ZOOM]);
    if (amounts[BRIGHTNESS] + amounts[CONTRAST] + amounts[SATURATION] + amounts[HUE] > 0)
        data = mr_dataset_random_color(data, amounts[BRIGHTNESS], amounts[CONTRAST], amounts[SATURATION],
                                       .hue = amounts[HUE]);
    if (amounts[RAND_AUGMENT] > 0)
        data = mr_dataset_rand_augment(data, .magnitude = {true, amounts[RAND_AUGMENT]});
    if (amounts[ERASE] > 0)
        data = mr_dataset_random_erase(data, .probability = {true, amounts[ERASE]});
    return data;
}
