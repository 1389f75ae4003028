sources += files('arithmetic.c', 'convert.c', 'nodes.c', 'scan.c', 'sizes.c', 'structure.c', 'windows.c')

onnx_schema = ''
foreach prefix : ['/usr', '/usr/local', get_option('prefix')]
  if import('fs').exists(prefix / 'include/onnx/onnx.proto')
    onnx_schema = prefix / 'include/onnx'
  endif
endforeach
assert(onnx_schema != '', 'onnx/onnx.proto is missing; install libonnx-dev')
sources += custom_target(
  'onnx-schema',
  input: onnx_schema / 'onnx.proto',
  output: ['onnx.pb-c.c', 'onnx.pb-c.h'],
  command: [find_program('protoc-c'), '--proto_path=' + onnx_schema, '--c_out=@OUTDIR@', '@INPUT@'],
)
