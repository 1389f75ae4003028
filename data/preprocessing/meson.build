sources += files(
  'prepare.c',
  'remember.c',
  'replay.c',
)
