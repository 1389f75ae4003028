sources += custom_target(
  'event-schema',
  input: 'event.proto',
  output: ['event.pb-c.c', 'event.pb-c.h'],
  command: [find_program('protoc-c'), '--proto_path=@CURRENT_SOURCE_DIR@', '--c_out=@OUTDIR@', '@INPUT@'],
)
