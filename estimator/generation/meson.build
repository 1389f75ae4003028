sources += files('decoder.c', 'generate.c', 'sampling.c', 'settings.c', 'text_graph.c', 'transcript.c')
