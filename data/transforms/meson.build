sources += files(
  'arrays.c',
  'cache.c',
  'combine.c',
  'label_scan.c',
  'map.c',
  'partners.c',
  'shuffle.c',
  'slice.c',
  'split.c',
  'strata.c',
  'tokenize.c',
  'zip.c',
)
