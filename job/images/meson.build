job_sources += files('files.c', 'folder.c', 'processor.c', 'recipe.c', 'resample.c', 'sample.c')

# libvips is loaded when the first image is read, so the build takes only its headers.
vips = dependency('vips', version: '>= 8.12', required: get_option('images'), include_type: 'system')
if vips.found()
  job_sources += files('decoder.c')
  job_packages += 'dl'
  job_dependencies += vips.partial_dependency(compile_args: true, includes: true)
else
  job_sources += files('no_decoder.c')
endif
