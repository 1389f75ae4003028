sources += files('save.c', 'trace/trace.c', 'trace/traced.c')
subdir('convert')
