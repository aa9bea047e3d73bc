engine_sources += files('ngrams.c', 'regex_compile.c', 'regex_match.c', 'strings.c')
