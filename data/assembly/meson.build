sources += files(
  'augment.c',
  'open.c',
  'prepare.c',
  'replay.c',
)
