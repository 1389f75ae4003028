suites += {'core/storage': {'programs': ['checksums', 'file', 'folder_writer', 'hdf5', 'lock', 'zip']}}
