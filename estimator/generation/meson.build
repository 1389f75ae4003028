sources += files('decoder.c', 'sampling.c', 'settings.c', 'text_graph.c', 'transcript.c')
