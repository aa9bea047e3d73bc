job_sources += files('decoder.c')
