/* The time, speed and size of each node of the plan or each operator type, in any order. */
#pragma once

#include "model/document.h"
#include <adwaita.h>

#define WEFT_TYPE_OPERATOR_TABLE weft_operator_table_get_type()
G_DECLARE_FINAL_TYPE(WeftOperatorTable, weft_operator_table, WEFT, OPERATOR_TABLE, AdwBin)

void weft_operator_table_bind(WeftOperatorTable *self, WeftDocument *document);
void weft_operator_table_group_by_type(WeftOperatorTable *self, bool is_grouped);
