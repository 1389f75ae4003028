sources += files(
  'batch.c',
  'collector.c',
  'iterator.c',
  'jobs.c',
  'layout.c',
  'passes.c',
  'prefetcher.c',
  'shortfalls.c',
  'stack.c',
)
