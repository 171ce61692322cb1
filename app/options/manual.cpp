#include "app/options/manual.h"

#include "engine/base/text.h"

namespace kerf {
namespace {

std::string roff(std::string_view text) {
    std::string escaped = "\\&";
    for (const char letter : text)
        escaped += letter == '-' ? "\\-" : letter == '\\' ? "\\e" : letter == '\'' ? "\\(aq" : std::string(1, letter);
    return escaped;
}

bool isPositional(const Option& option) { return !option.names.starts_with('-'); }

std::string optionEntries(const Options& options) {
    std::string text;
    for (const Option& option : options) {
        const std::string names = isPositional(option) ? "" : fmt::format("\\fB{}\\fR ", roff(option.names));
        text += fmt::format(".TP\n{}\\fI{}\\fR\n{}\n", names, roff(option.value), roff(option.help));
    }
    return text;
}

std::string flagsOf(const Options& options) {
    std::string words = "--help";
    for (const Option& option : options) {
        if (isPositional(option)) continue;
        for (const std::string& name : splitList(option.names, ',')) words += " " + name;
    }
    return words;
}

}  // namespace

std::string manPage(const Command& program, const std::vector<Command>& subcommands) {
    std::string page =
        fmt::format(".TH {0} 1 \"\" Kerf\n.SH NAME\n{0} \\- {1}\n.SH SYNOPSIS\n.B {0}\n{2}[MODEL] [OPTION...]\n",
                    program.name, program.help, subcommands.empty() ? "" : "COMMAND ");
    page += subcommands.empty() ? ".SH OPTIONS\n" + optionEntries(program.options) : ".SH COMMANDS\n";
    for (const Command& command : subcommands)
        page += fmt::format(".SS {}\n{}\n{}", command.name, roff(command.help), optionEntries(command.options));
    return page +
           ".SH EXIT STATUS\n0 on success, 1 on bad input or a failed check, 2 on wrong usage.\n"
           ".SH SEE ALSO\nThe manual in /usr/share/doc/kerf.\n";
}

std::string shellCompletion(const Command& program, const std::vector<Command>& subcommands) {
    std::string names, cases;
    for (const Command& command : subcommands) {
        names += command.name + " ";
        cases += fmt::format("    {}) words='{}' ;;\n", command.name, flagsOf(command.options));
    }
    return fmt::format(R"(_{0}() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} words='{1}'
  case ${{COMP_WORDS[1]}} in
{2}  esac
  if [[ $word != -* ]]; then ((COMP_CWORD == 1)) && words='{3}' || words=; fi
  COMPREPLY=($(compgen -W "$words" -- "$word"))
}}
complete -o default -F _{0} {0}
)",
                       program.name, flagsOf(program.options), cases, names);
}

}  // namespace kerf
