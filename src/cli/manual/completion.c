/*
 * Prints the completion scripts for bash and zsh. Each script is a table of commands and fixed
 * functions that read the table. The scripts complete commands, options, file names, and the values
 * that the help calls ID, STATE or REASON. Only ids need berth to be run. The words after -- go to
 * the completion of the user's own command.
 */
#include <stdio.h>

#include "base/alloc.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/manual/manual.h"

/* Shell code for both shells that finds the command and any --. It reads words, at and cursor. */
static const char scan_words[] =
    "    for ((; at < cursor; at++)); do\n"
    "        _berth_table \"$command\"\n"
    "        if [[ ${words[at]} == -- ]]; then\n"
    "            break\n"
    "        elif [[ \" $valued \" == *\" ${words[at]} \"* ]]; then\n"
    "            option=${words[at]}\n"
    "            [[ ${words[++at]} == = ]] && ((at++))\n"
    "            [[ $option == --simulate ]] && simulate=--simulate=${words[at]}\n"
    "            [[ $option == --remote ]] && remote=yes\n"
    "        elif [[ ${words[at]} == --simulate=* ]]; then\n"
    "            simulate=${words[at]}\n"
    "        elif [[ ${words[at]} == --remote=* ]]; then\n"
    "            remote=yes\n"
    "        elif [[ -z $command && ${words[at]} != -* ]]; then\n"
    "            command=${words[at]}\n"
    "        elif [[ ${words[at]} != -* ]]; then\n"
    "            ((++arguments))\n"
    "        fi\n"
    "    done\n"
    "    _berth_table \"$command\"\n"
    "    ((at > cursor)) || option=\n";

static const char scan_variables[] =
    "    local command= option= simulate= remote=${BERTH_REMOTE-} arguments=0 valued listed ids\n";

static void print_names(const char *placeholder, const struct enum_names *names)
{
    printf("    *\" $option=%s \"*) printf '%%s\\n'", placeholder);
    for (size_t i = 0; i < names->count; i++)
        if (names->names[i])
            printf(" %s", names->names[i]);
    puts(" ;;");
}

/*
 * Prints a function for both shells that lists the values of `option`, or else of an argument, one
 * to a line. It is given the program and the word so far. Asking another machine would be slow.
 */
static void print_values_function(void)
{
    puts("_berth_values() {\n    case \" $listed \" in");
    print_names("STATE", &job_state_names);
    print_names("REASON", &job_reason_names);
    puts("    *) if [[ -n $remote ]]; then\n"
         "           echo last\n"
         "       else\n"
         "           \"$1\" ${simulate:+\"$simulate\"} ls --complete=\"$2\" 2>/dev/null\n"
         "       fi ;;\n"
         "    esac\n"
         "}\n\n"
         "_berth_has_values() {\n"
         "    if [[ -n $option ]]; then\n"
         "        [[ \" $listed\" == *\" $option=\"* ]]\n"
         "    else\n"
         "        ((at == cursor && arguments < ids)) && [[ $1 != -* ]]\n"
         "    fi\n"
         "}\n");
}

/*
 * Returns the kind of value that completion can list for a placeholder such as "ID,...", or NULL.
 */
static const char *listed_kind(const char *placeholder)
{
    static const char *const kinds[] = {"ID", "STATE", "REASON"};
    for (size_t i = 0; placeholder && i < LENGTH(kinds); i++) {
        const char *rest = skip_prefix(placeholder, kinds[i]);
        if (rest && (!*rest || *rest == ','))
            return kinds[i];
    }
    return NULL;
}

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
    struct buffer valued = {0}, listed = {0};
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
        if (listed_kind(flag->value))
            buffer_printf(&listed, " %s=%s", name, listed_kind(flag->value));
        free(name);
    }
    printf(")\n        valued='%s'\n        listed='%s'\n        ids=%d ;;\n", buffer_text(&valued),
           buffer_text(&listed), command ? command_id_count(command) : 0);
    buffer_free(&listed);
    buffer_free(&valued);
    free(flags);
}

static void print_table(bool described)
{
    puts("_berth_table() {\n    case $1 in");
    print_row(NULL, described);
    for (const struct command *const *command = commands; *command; command++)
        print_row(*command, described);
    puts("    *) choices=() flags=() valued= listed= ids=0 ;;\n    esac\n}\n");
    print_values_function();
}

/*
 * Bash puts a reply on the line as it is, so each is quoted here. Inside quotes that the user has
 * opened, only the names that mean nothing there are offered.
 */
static const char bash_offer[] =
    "_berth_offer() {\n"
    "    local lead= value\n"
    "    [[ -n $option && $2 == *,* ]] && lead=${2%,*},\n"
    "    compopt +o default 2>/dev/null\n"
    "    while IFS= read -r value; do\n"
    "        case ${words[cursor]} in\n"
    "        \\'*) [[ $value == *\\'* ]] && continue ;;\n"
    "        \\\"*) [[ $value == *[\\\"\\$\\`\\\\!]* ]] && continue ;;\n"
    "        *) printf -v value %q \"$value\" ;;\n"
    "        esac\n"
    "        [[ $lead$value == \"$2\"* ]] && COMPREPLY+=(\"$lead$value\")\n"
    "    done < <(_berth_values \"${1/#\\~\\//$HOME/}\" \"${2#\"$lead\"}\")\n"
    "    return 0\n"
    "}\n";

void print_bash_completion(void)
{
    print_table(false);
    puts(bash_offer);
    printf("_berth() {\n"
           "    local words=(\"${COMP_WORDS[@]}\") at=1 cursor=$COMP_CWORD choices flags\n"
           "%s%s"
           "    COMPREPLY=()\n"
           "    if _berth_has_values \"$2\"; then\n"
           "        _berth_offer \"$1\" \"$2\"\n"
           "    elif ((at < cursor)) && declare -F _command_offset >/dev/null; then\n"
           "        _command_offset $((at + 1))\n"
           "    elif ((at == cursor - 1)); then\n"
           "        mapfile -t COMPREPLY < <(compgen -c -- \"$2\")\n"
           "    elif ((at == cursor)); then\n"
           "        [[ $2 == -* ]] && choices=(\"${flags[@]}\")\n"
           "        mapfile -t COMPREPLY < <(compgen -W \"${choices[*]}\" -- \"$2\")\n"
           "    fi\n"
           "}\n\n"
           "complete -o default -F _berth berth\n",
           scan_variables, scan_words);
}

void print_zsh_completion(void)
{
    puts("#compdef berth\n");
    print_table(true);
    printf(
        "_berth() {\n"
        "    local at=2 cursor=$CURRENT\n"
        "    local -a choices flags\n"
        "%s%s"
        "    if ((at == cursor)) && [[ $PREFIX == --*=* ]]; then\n"
        "        option=${PREFIX%%%%=*}\n"
        "        compset -P 1 '*='\n"
        "    fi\n"
        "    if _berth_has_values \"$PREFIX\"; then\n"
        "        [[ -n $option ]] && compset -P '*,'\n"
        "        choices=(${(f)\"$(_berth_values \"${words[1]/#\\~\\//$HOME/}\" \"$PREFIX\")\"})\n"
        "        compadd -a choices\n"
        "    elif ((at < cursor)); then\n"
        "        shift $at words\n"
        "        ((CURRENT -= at))\n"
        "        _normal\n"
        "    elif ((at == cursor)) && [[ -z $option && $PREFIX == -* ]]; then\n"
        "        _describe option flags\n"
        "    elif ((at == cursor && $#choices)) && [[ -z $option ]]; then\n"
        "        _describe command choices\n"
        "    else\n"
        "        _files\n"
        "    fi\n"
        "}\n\n"
        "_berth \"$@\"\n",
        scan_variables, scan_words);
}
