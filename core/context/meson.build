sources += files(
  'context.c',
  'object.c',
  'ranks.c',
)
