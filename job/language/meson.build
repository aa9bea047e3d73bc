job_sources += files('corpus.c', 'decoder.c', 'dialogues.c', 'modules.c', 'peft.c', 'safetensors.c', 'sequences.c')
job_sources += files('generate.c', 'reader.c', 'sampler.c')
