sources += files(
  'classes.c',
  'dataset.c',
  'element.c',
  'files.c',
  'names.c',
  'order.c',
  'reader.c',
  'scratch.c',
)
