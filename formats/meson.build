subdir('keras')
subdir('onnx')
