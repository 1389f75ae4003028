# Only Open MPI's header is needed here. Its library is loaded under a launcher.
mpi = dependency('ompi-c', required: get_option('mpi'), include_type: 'system')
sources += files('launcher.c')
if mpi.found()
  parts += static_library(
    'open-mpi', 'open_mpi.c',
    include_directories: private_includes,
    dependencies: mpi.partial_dependency(compile_args: true, includes: true),
    gnu_symbol_visibility: 'hidden',
    pic: true,
  )
else
  sources += files('without_mpi.c')
endif
summary({'MPI': mpi.found()}, section: 'Devices', bool_yn: true)
