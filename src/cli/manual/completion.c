/*
 * Prints the completion scripts for bash and zsh. Each script is a table of commands and a fixed
 * function that reads the table, so completing never runs berth. The scripts complete commands,
 * options and file names. The words after -- go to the completion of the user's own command.
 */
#include <stdio.h>

#include "base/alloc.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/manual/manual.h"

/* Shell code for both shells that finds the command and any --. It reads words, at and cursor. */
static const char scan_words[] = "    for ((; at < cursor; at++)); do\n"
                                 "        _berth_table \"$command\"\n"
                                 "        if [[ ${words[at]} == -- ]]; then\n"
                                 "            break\n"
                                 "        elif [[ \" $valued \" == *\" ${words[at]} \"* ]]; then\n"
                                 "            [[ ${words[++at]} == = ]] && ((at++))\n"
                                 "        elif [[ -z $command && ${words[at]} != -* ]]; then\n"
                                 "            command=${words[at]}\n"
                                 "        fi\n"
                                 "    done\n"
                                 "    _berth_table \"$command\"\n";

static void print_word(const char *word, const char *description)
{
    struct buffer quoted = {0};
    char *entry = description ? xasprintf("%s:%s", word, description) : xstrdup(word);
    text_add_quoted(&quoted, entry);
    printf("\n            %s", buffer_text(&quoted));
    buffer_free(&quoted);
    free(entry);
}

/* Prints the choices in a usage such as "start|stop", or for NULL the names of all commands. */
static void print_choices(const struct command *command, bool described)
{
    struct strings choices = {0};
    if (!command)
        for (const struct command *const *each = commands; *each; each++)
            print_word((*each)->name, described ? (*each)->summary : NULL);
    else if (!command->usage[strspn(command->usage, "abcdefghijklmnopqrstuvwxyz|")])
        strings_split(&choices, command->usage, "|");
    for (size_t i = 0; i < choices.count; i++)
        print_word(choices.items[i], NULL);
    strings_free(&choices);
}

static void print_row(const struct command *command, bool described)
{
    struct flag *flags = command_flags(command);
    struct buffer valued = {0};
    printf("    '%s')\n        choices=(", command ? command->name : "");
    print_choices(command, described);
    printf(")\n        flags=(");
    for (const struct flag *flag = flags; flag->name; flag++) {
        char *name = xasprintf("--%s", flag->name);
        print_word(name, described ? flag->help : NULL);
        if (flag->value)
            buffer_printf(&valued, " %s", name);
        if (flag->value && flag->letter)
            buffer_printf(&valued, " -%c", flag->letter);
        free(name);
    }
    printf(")\n        valued='%s' ;;\n", buffer_text(&valued));
    buffer_free(&valued);
    free(flags);
}

static void print_table(bool described)
{
    puts("_berth_table() {\n    case $1 in");
    print_row(NULL, described);
    for (const struct command *const *command = commands; *command; command++)
        print_row(*command, described);
    puts("    *) choices=() flags=() valued= ;;\n    esac\n}\n");
}

void print_bash_completion(void)
{
    print_table(false);
    printf("_berth() {\n"
           "    local words=(\"${COMP_WORDS[@]}\") at=1 cursor=$COMP_CWORD\n"
           "    local command= valued choices flags\n"
           "%s"
           "    COMPREPLY=()\n"
           "    if ((at < cursor)) && declare -F _command_offset >/dev/null; then\n"
           "        _command_offset $((at + 1))\n"
           "    elif ((at == cursor - 1)); then\n"
           "        mapfile -t COMPREPLY < <(compgen -c -- \"$2\")\n"
           "    elif ((at == cursor)); then\n"
           "        [[ $2 == -* ]] && choices=(\"${flags[@]}\")\n"
           "        mapfile -t COMPREPLY < <(compgen -W \"${choices[*]}\" -- \"$2\")\n"
           "    fi\n"
           "}\n\n"
           "complete -o default -F _berth berth\n",
           scan_words);
}

void print_zsh_completion(void)
{
    puts("#compdef berth\n");
    print_table(true);
    printf("_berth() {\n"
           "    local at=2 cursor=$CURRENT command= valued\n"
           "    local -a choices flags\n"
           "%s"
           "    if ((at < cursor)); then\n"
           "        shift $at words\n"
           "        ((CURRENT -= at))\n"
           "        _normal\n"
           "    elif ((at == cursor)) && [[ $PREFIX == -* ]]; then\n"
           "        _describe option flags\n"
           "    elif ((at == cursor && $#choices)); then\n"
           "        _describe command choices\n"
           "    else\n"
           "        _files\n"
           "    fi\n"
           "}\n\n"
           "_berth \"$@\"\n",
           scan_words);
}
