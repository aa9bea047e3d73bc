engine_sources += files(
  'attributes.c',
  'categories.c',
  'features.c',
  'forest.c',
  'numbered_trees.c',
  'scores.c',
  'svm.c',
  'trees.c',
)
