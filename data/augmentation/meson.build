sources += files(
  'erase.c',
  'levels.c',
  'mix.c',
  'mixed_labels.c',
  'rand_augment.c',
)
