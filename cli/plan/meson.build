cli_shared_sources += files('graph_json.c', 'schedule_flags.c')
cli_sources += files('plan.c', 'schedule_report.c', 'tiles_json.c')
