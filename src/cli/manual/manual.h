/* The documents that the build makes from the command table. Each is printed on stdout. */
#pragma once

void print_man_page(void);
void print_bash_completion(void);
void print_zsh_completion(void);
