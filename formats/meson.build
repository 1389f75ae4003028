subdir('hub')
subdir('keras')
subdir('onnx')
