sources += files(
  'batch.c',
  'collector.c',
  'iterator.c',
  'layout.c',
  'passes.c',
  'stack.c',
  'window.c',
)
