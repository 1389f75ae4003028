sources += files(
  'classes.c',
  'dataset.c',
  'element.c',
  'files.c',
  'lookahead.c',
  'names.c',
  'plan.c',
  'reader.c',
  'scratch.c',
)
