#include "frame/manual.h"

#include <stdio.h>

/* ---- The man page ---- */

static void print_roff(const char *text) {
    for (const char *c = text; *c; c++) {
        if (c == text || c[-1] == '\n') {
            c += strspn(c, " ");
            fputs(*c == '.' ? "\\&" : "", stdout);
            if (!*c)
                return;
        }
        if (*c == '-' || *c == '\\' || *c == '\'')
            fputs(*c == '-' ? "\\-" : *c == '\\' ? "\\e" : "\\(aq", stdout);
        else
            putchar(*c);
    }
}

static void print_flag_entries(const Flag *flags) {
    for (const Flag *flag = flags; flag && flag->name; flag++) {
        fputs(".TP\n", stdout);
        if (flag->letter)
            printf("\\fB\\-%c\\fR, ", flag->letter);
        fputs("\\fB\\-\\-", stdout);
        print_roff(flag->name);
        fputs("\\fR \\fI", stdout);
        print_roff(flag->placeholder ? flag->placeholder : "");
        fputs("\\fR\n", stdout);
        AUTO_FREE char *help = flag_help(flag);
        print_roff(help);
        putchar('\n');
    }
}

static void print_command_section(const Command *command) {
    printf(".SS weft %s %s\n", command->name, command->operands);
    print_roff(command->summary);
    puts(".");
    print_flag_entries(command->flags);
    for (size_t i = 0; i < MOST_GROUPS && command->groups[i]; i++)
        if (command->groups[i]->title)
            printf("%s%s", i ? "; " : ".PP\nShared flags: ", command->groups[i]->title);
    if (command->groups[0])
        puts(".");
    if (!command->examples)
        return;
    puts(".PP\n.EX");
    print_roff(command->examples);
    puts(has_ending(command->examples, "\n") ? ".EE" : "\n.EE");
}

static bool came_earlier(const Command *const commands[], size_t end, const FlagGroup *group) {
    for (size_t i = 0; i < end; i++)
        for (size_t j = 0; j < MOST_GROUPS; j++)
            if (commands[i]->groups[j] == group)
                return true;
    return false;
}

void print_man_page(const Command *const commands[]) {
    puts(".TH WEFT 1 \"\" \"weft " WEFT_VERSION "\"\n.nh\n.ad l\n.SH NAME\nweft \\- " WEFT_PURPOSE "\n"
         ".SH SYNOPSIS\n\\fBweft\\fR \\fICOMMAND\\fR [\\fIFILE\\fR...] [\\fIFLAG\\fR...]\n"
         ".SH DESCRIPTION\nResults go to standard output, and messages to standard error.\n"
         "Flags may come before or after the files. Sizes read 512M or 1.5G, in powers of 1024.\n"
         ".SH COMMANDS");
    for (size_t i = 0; commands[i]; i++)
        print_command_section(commands[i]);
    puts(".SH SHARED FLAGS");
    for (size_t i = 0; commands[i]; i++)
        for (size_t j = 0; j < MOST_GROUPS && commands[i]->groups[j]; j++) {
            const FlagGroup *group = commands[i]->groups[j];
            if (!group->title || came_earlier(commands, i, group))
                continue;
            printf(".SS %s\n", group->title);
            print_flag_entries(group->flags);
        }
    puts(".SH EXIT STATUS\n" EXIT_STATUSES ".");
}

/* ---- Completion ---- */

/* A placeholder such as "all|none" lists the values too. */
static void print_choices(const Flag *flag) {
    AUTO_FREE char *choices = flag_choices(flag, " ");
    printf(" choices[--%s]='", flag->name);
    for (const char *c = flag->choice ? choices : flag->placeholder; *c; c++)
        putchar(*c == '|' ? ' ' : *c);
    putchar('\'');
}

static void print_command_case(const Command *command) {
    printf("    %s)\n        flags=(--help", command->name);
    for (size_t i = 0; i <= MOST_GROUPS; i++)
        for (const Flag *flag = flag_table(command, i); flag && flag->name; flag++)
            printf(" --%s", flag->name);
    putchar(')');
    for (size_t i = 0; i <= MOST_GROUPS; i++)
        for (const Flag *flag = flag_table(command, i); flag && flag->name; flag++)
            if (flag->choice || (flag->placeholder && strchr(flag->placeholder, '|')))
                print_choices(flag);
    puts("\n        ;;");
}

void print_bash_completion(const Command *const commands[]) {
    fputs("_weft() {\n    local words flags=()\n    local -A choices\n    case ${COMP_WORDS[1]} in\n",
          stdout);
    for (size_t i = 0; commands[i]; i++)
        print_command_case(commands[i]);
    fputs("    esac\n    if ((COMP_CWORD == 1)); then\n        words='--help --version", stdout);
    for (size_t i = 0; commands[i]; i++)
        printf(" %s", commands[i]->name);
    puts("'\n"
         "    elif [[ $2 == -* ]]; then\n        words=${flags[*]}\n"
         "    else\n        words=${choices[$3]-}\n    fi\n"
         "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$2\")\n"
         "}\ncomplete -o default -F _weft weft");
}
