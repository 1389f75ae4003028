suites += {'core/storage': {'programs': ['checksums', 'file', 'hdf5', 'lock', 'zip']}}
