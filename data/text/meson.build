sources += files('subwords.c')
