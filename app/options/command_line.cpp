#include "app/options/command_line.h"

#include <CLI/CLI.hpp>
#include <fmt/ranges.h>

#include "app/options/manual.h"
#include "engine/api/plugins.h"
#include "engine/base/json.h"
#include "engine/base/system_error.h"
#include "engine/base/text.h"

namespace kerf {
namespace {

void declare(CLI::App& app, const Options& options) {
    const CLI::Validator wholeNumber(
        [](const std::string& text) {
            return parseInteger(text).value_or(-1) >= 0 ? "" : "expected a whole number, not \"" + text + "\"";
        },
        "");
    for (const Option& option : options) {
        if (option.value.empty()) {
            app.add_flag(option.names)->description(option.help);
            continue;
        }
        CLI::Option* added = app.add_option(option.names)->description(option.help);
        added->type_name(option.value)->required(option.required);
        if (option.value == "N") added->check(wholeNumber);
    }
}

void printLabelled(std::string_view label, std::string_view text) {
    fmt::print(stderr, "{}: {}\n", label, printable(text));
}

void printJsonError(std::string_view message) { fmt::print("{}", jsonText({{"error", message}})); }

int run(const Command& command, const CLI::App& app, const std::string& program, const Progress& progress) {
    std::map<std::string, std::string> values;
    for (const CLI::Option* option : app.get_options()) {
        if (option->count() > 0) values[option->get_single_name()] = option->results().back();
    }
    const Arguments arguments(std::move(values), progress);
    const auto report = [&](std::string_view message, int code) {
        printLabelled(program, message);
        if (arguments.has("json") && !ferror(stdout)) printJsonError(message);
        return code;
    };
    try {
        loadPlugins();
        const int code = command.run(arguments);
        if (fflush(stdout) != 0) fail("cannot write the result: {}", lastSystemError());
        return code;
    } catch (const Cancelled&) {
        return report("interrupted", 1);
    } catch (const FailedCheck& error) {
        printLabelled(program, error.what());
        return 1;
    } catch (const UsageError& error) {
        return report(error.what(), 2);
    } catch (const std::bad_alloc&) {
        return report("out of memory", 1);
    } catch (const std::exception& error) {
        return report(error.what(), 1);
    }
}

}  // namespace

Options operator+(Options a, const Options& b) {
    a.insert(a.end(), b.begin(), b.end());
    return a;
}

std::string Arguments::text(const std::string& name, const std::string& fallback) const {
    return has(name) ? m_values.at(name) : fallback;
}

int64_t Arguments::number(const std::string& name, int64_t fallback) const {
    return parseInteger(text(name)).value_or(fallback);
}

int Arguments::count(const std::string& name) const { return int(std::min<int64_t>(number(name), INT32_MAX)); }

std::vector<std::string> Arguments::list(const std::string& name, char separator) const {
    return splitList(text(name), separator);
}

std::vector<std::pair<std::string, std::string>> Arguments::assignments(const std::string& name, char separator) const {
    std::vector<std::pair<std::string, std::string>> pairs;
    for (const std::string& entry : list(name, separator)) {
        const size_t equals = entry.find('=');
        if (equals == std::string::npos) throw UsageError(fmt::format("--{}: \"{}\" has no =", name, entry));
        pairs.emplace_back(trimmed(entry.substr(0, equals)), trimmed(entry.substr(equals + 1)));
    }
    return pairs;
}

int Arguments::choice(const std::string& name, const std::vector<std::string>& words) const {
    const std::string given = lowercase(trimmed(text(name, words[0])));
    if (const auto found = std::ranges::find(words, given); found != words.end()) return int(found - words.begin());
    throw UsageError(fmt::format("--{} takes one of {}, not \"{}\"", name, fmt::join(words, ", "), given));
}

void Arguments::refuse(const std::vector<std::string>& names, std::string_view circumstance) const {
    for (const std::string& name : names) {
        if (has(name)) throw UsageError(fmt::format("--{} has no effect {}", name, circumstance));
    }
}

void Arguments::refuseAll(const Options& options, std::string_view circumstance) const {
    for (const Option& option : options) {
        if (option.names.starts_with('-')) refuse({option.names.substr(option.names.rfind("--") + 2)}, circumstance);
    }
}

int runCommandLine(const Command& program, const std::vector<Command>& subcommands, int argc, char** argv,
                   const Progress& progress) {
    CLI::App app(program.help, program.name);
    app.set_version_flag("--version", program.name + " " KERF_VERSION);
    // CLI11 prints the text of a version flag and stops, which is all that these two need.
    for (const auto& [flag, make] : {std::pair("--man-page", &manPage), std::pair("--completion", &shellCompletion)}) {
        const auto print = [&, make = make] { throw CLI::CallForVersion(make(program, subcommands), 0); };
        app.add_flag_callback(flag, print,
                              make == manPage ? "Print the man page" : "Print a completion script for bash");
    }
    declare(app, program.options);
    for (const Command& command : subcommands) {
        // Declaring the options of every command would take a third of a short run.
        CLI::App* subcommand = app.add_subcommand(command.name, command.help);
        subcommand->preparse_callback([&command, subcommand](size_t) { declare(*subcommand, command.options); });
    }
    if (!subcommands.empty()) app.require_subcommand(1);
    try {
        app.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
        if (app.exit(error) == 0) return 0;
        if (!subcommands.empty() && std::count(argv, argv + argc, std::string_view("--json")) > 0)
            printJsonError(error.what());
        return 2;
    }
    for (const Command& command : subcommands) {
        if (app.got_subcommand(command.name))
            return run(command, *app.get_subcommand(command.name), program.name, progress);
    }
    return run(program, app, program.name, progress);
}

void printWarnings(const Notes& lines) {
    for (const std::string& line : lines) printLabelled("warning", line);
}

void printNotes(const Notes& lines) {
    for (const std::string& line : lines) printLabelled("note", line);
}

}  // namespace kerf
