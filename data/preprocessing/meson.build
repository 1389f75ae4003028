sources += files(
  'compare.c',
  'prepare.c',
  'remember.c',
  'replay.c',
)
