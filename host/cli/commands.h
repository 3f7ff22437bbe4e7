/* The commands. Each takes the whole command line, with its name in argv[1], and returns the exit status. */
#pragma once

int command_explain(char **argv);
int command_ps(char **argv);
int command_record(char **argv);
int command_report(char **argv);
int command_stat(char **argv);
int command_stat_record(char **argv);
int command_stat_report(char **argv);
int command_stat_live(char **argv);
int command_top(char **argv);
int command_serve(char **argv);
int command_script(char **argv);
int command_diff(char **argv);
int command_annotate(char **argv);
int command_info(char **argv);
int command_buildid_list(char **argv);
int command_buildid_cache(char **argv);
int command_list(char **argv);
int command_guestmount(char **argv);
int command_doctor(char **argv);
