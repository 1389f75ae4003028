sources += files(
  'classes.c',
  'dataset.c',
  'element.c',
  'files.c',
  'names.c',
  'plan.c',
  'reader.c',
  'row_cache.c',
  'scratch.c',
  'stopwatch.c',
  'visit.c',
)
