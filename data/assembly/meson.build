sources += files(
  'open.c',
  'prepare.c',
  'replay.c',
)
