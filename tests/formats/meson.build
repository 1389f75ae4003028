suites += {'formats': {'programs': ['keras_cases', 'keras_files', 'keras_saving', 'keras_weights', 'onnx']}}
executable('write_loops', 'write_loops.c', dependencies: millrace)
executable('write_attention', 'write_attention.c', dependencies: millrace)
subdir('download')
subdir('hub')
