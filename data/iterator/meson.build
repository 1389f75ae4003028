sources += files(
  'collector.c',
  'iterator.c',
  'layout.c',
  'stack.c',
  'window.c',
  'write.c',
)
