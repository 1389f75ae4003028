suites += {'core/storage': {'programs': ['file', 'hdf5', 'zip']}}
