job_packages += 'libpcre2-8'
job_dependencies += cc.find_library('resolv') # the C library's base64
job_sources += files(
  'added.c',
  'bpe.c',
  'coder.c',
  'decode.c',
  'normalize.c',
  'pattern.c',
  'precompiled.c',
  'reader.c',
  'split.c',
  'template.c',
  'tokenizer.c',
  'trie.c',
  'unigram.c',
  'vocabulary.c',
  'wordpiece.c',
  'work.c',
)
