/* Each takes the whole command line, whose second word is its name, and returns the exit status. */
#pragma once

int command_record(char **argv);
int command_report(char **argv);
int command_script(char **argv);
int command_info(char **argv);
int command_buildid_list(char **argv);
int command_list(char **argv);
int command_guestmount(char **argv);
