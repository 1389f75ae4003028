dependencies += [dependency('libutf8proc'), dependency('libpcre2-8')]
