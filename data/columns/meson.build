sources += files(
  'encode.c',
  'encoders.c',
  'learn.c',
  'values.c',
)
