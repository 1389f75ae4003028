sources += files(
  'compare.c',
  'remember.c',
)
