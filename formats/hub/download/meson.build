# Only libcurl's header is needed here. Its library is loaded for the first request.
curl = dependency('libcurl', required: get_option('curl'), version: '>= 7.62', include_type: 'system')
nettle = dependency('nettle', required: get_option('curl'))
can_download = curl.found() and nettle.found()
sources += files('cache.c', 'download.c', 'environment.c', 'names.c', 'needs.c')
if can_download
  dependencies += [nettle, dependency('dl')]
  parts += static_library(
    'remote', 'blob.c', 'digest.c', 'http.c', 'remote.c',
    include_directories: private_includes,
    dependencies: [curl.partial_dependency(compile_args: true, includes: true), nettle],
    gnu_symbol_visibility: 'hidden',
    pic: true,
  )
else
  sources += files('without_curl.c')
endif
summary({'Downloads': can_download}, section: 'Models', bool_yn: true)
