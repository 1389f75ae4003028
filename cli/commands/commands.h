/* The commands, a file each. A new one is a line here and a row in main.c. */
#ifndef CLI_COMMANDS_COMMANDS_H
#define CLI_COMMANDS_COMMANDS_H

#include "flags/flags.h"

/* Returns an exit status. An error left on the context is printed afterwards, and turns a 0 into 1. */
typedef int command_fn(mr_context *mr, const flags *given);

command_fn command_train;
command_fn command_evaluate;
command_fn command_predict;
command_fn command_generate;
command_fn command_export;
command_fn command_inspect;
command_fn command_bench, command_data;
command_fn command_devices;

#endif
