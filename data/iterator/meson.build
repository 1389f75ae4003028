sources += files(
  'collector.c',
  'iterator.c',
  'layout.c',
  'passes.c',
  'stack.c',
  'window.c',
  'write.c',
)
