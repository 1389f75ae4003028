if can_download
  suites += {
    'formats/download': {
      'programs': ['download'],
      'link_with': [static_library('hub-server', 'server.c', dependencies: testing)],
    },
  }
endif
