sources += files(
  'arrays.c',
  'cache.c',
  'combine.c',
  'map.c',
  'partners.c',
  'shuffle.c',
  'slice.c',
  'split.c',
  'tokenize.c',
  'zip.c',
)
