#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "engine/api/report.h"
#include "engine/base/progress.h"

namespace kerf {

struct Option {
    std::string names;  ///< "-o,--output", or "model" for a positional argument.
    std::string value;  ///< "FILE"; empty for a flag. "N" takes only a whole number that is not negative.
    std::string help;
    bool required = false;
};

using Options = std::vector<Option>;
Options operator+(Options a, const Options& b);

/// What the user gave, under each option's last name without its dashes.
class Arguments {
public:
    explicit Arguments(std::map<std::string, std::string> values, Progress progress = {})
        : m_values(std::move(values)), m_progress(std::move(progress)) {}

    bool has(const std::string& name) const { return m_values.contains(name); }
    std::string text(const std::string& name, const std::string& fallback = {}) const;
    int64_t number(const std::string& name, int64_t fallback = 0) const;
    /// The number, or the largest int if it is larger.
    int count(const std::string& name) const;
    std::vector<std::string> list(const std::string& name, char separator = ',') const;
    /// The two sides of each `left=right` in the list.
    std::vector<std::pair<std::string, std::string>> assignments(const std::string& name, char separator) const;
    /// The position of the given word among `words`. The first is the default.
    int choice(const std::string& name, const std::vector<std::string>& words) const;
    /// A UsageError if any of these options was given. `circumstance` ends "--NAME has no effect ...".
    void refuse(const std::vector<std::string>& names, std::string_view circumstance) const;
    void refuseAll(const Options& options, std::string_view circumstance) const;
    /// For every long job of the command, so that Ctrl-C stops it.
    const Progress& progress() const { return m_progress; }

private:
    std::map<std::string, std::string> m_values;
    Progress m_progress;
};

/// The command has printed its result, with `error` in the JSON, and the result fails a check that was asked for.
struct FailedCheck : Error {
    using Error::Error;
};

struct Command {
    std::string name;
    std::string help;
    Options options{};
    /// Gives the exit code. An Error is printed, with --json also as JSON, and exits with 1.
    std::function<int(const Arguments&)> run{};
};

/// Parses the command line and runs the subcommand that it names, or `program` itself where there are none.
int runCommandLine(const Command& program, const std::vector<Command>& subcommands, int argc, char** argv,
                   const Progress& progress = {});

/// Lines on standard error. They may hold any name from a net.
void printWarnings(const Notes& lines);
void printNotes(const Notes& lines);

}  // namespace kerf
