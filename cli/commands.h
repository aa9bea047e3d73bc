/* Every command, and what the commands of one folder offer to those of another. */
#pragma once

#include "frame/session.h"
#include "memory/flags.h"
#include "replicas/ranks.h"

extern const Command info_command, edit_command, run_command, test_command, bench_command, tokenize_command;
extern const Command generate_command;

/* train/ */

extern const Command train_command;
extern const FlagGroup loss_flags, loss_setting_flags, optimizer_flags, rate_schedule_flags;
extern const FlagGroup adapter_flags, language_flags, lora_flags;

/* weft_model_load_adapter(), unless the command would overwrite those files. */
WeftStatus with_adapter(const WeftModel *model, const char *folder, WeftModel **out, WeftError *error);

/* Fails, naming every cause, if no loss could train the model. The session is open, with FEED_SHAPES. */
WeftStatus check_trainable(Session *session, WeftError *error);

/* judge/ */

extern const Command compare_command, eval_command, quantize_command;

/* inspect/ */

extern const Command check_passes_command, dot_command, events_command, report_command, tensors_command;
extern const FlagGroup watch_flags;

/* That of --record, --serve, --trace or --profile; NULL if none is given. */
WeftRecorder *chosen_recorder(void);

/* plan/ */

extern const Command plan_command;
extern const FlagGroup schedule_flags;

/* `usual` is the effort when no flag chooses one. */
WeftStatus schedule_options_from_flags(WeftEffort usual, WeftScheduleOptions *out, WeftError *error);
