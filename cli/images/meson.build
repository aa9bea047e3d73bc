cli_shared_sources += files('classes.c', 'files.c', 'flags.c', 'pixels.c', 'recipe.c')
cli_sources += files('folder.c', 'top.c')

image_libraries = []
has_image_libraries = true
foreach name : ['libturbojpeg', 'libpng', 'libexif']
  image_libraries += dependency(name, required: get_option('images'), include_type: 'system')
  has_image_libraries = has_image_libraries and image_libraries[-1].found()
endforeach

images_module = []
if has_image_libraries
  images_module = shared_module(
    'weft-images',
    'decoder.c',
    name_prefix: '',
    include_directories: cli_include,
    dependencies: image_libraries,
    install: true,
    install_dir: module_folder,
  )
endif
