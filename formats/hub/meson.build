subdir('download')
