#include "tests/support/programs.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <QCoreApplication>

#include <fstream>

namespace kerf::test {

Path binaryFolder() { return QCoreApplication::applicationDirPath().toStdString(); }

// QProcess starts programs with a clone() that the thread sanitizer cannot follow.
ToolResult runProgram(const Path& program, const std::vector<std::string>& arguments, std::string_view input) {
    const ScratchFolder streams;
    std::ofstream(streams / "0") << input;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
        posix_spawn_file_actions_addopen(&actions, stream, (streams / std::to_string(stream)).c_str(), O_RDWR | O_CREAT,
                                         0600);
    std::vector<const char*> words{program.c_str()};
    for (const std::string& argument : arguments) words.push_back(argument.c_str());
    words.push_back(nullptr);
    pid_t child = 0;
    const int error = posix_spawnp(&child, words[0], &actions, nullptr, const_cast<char**>(words.data()), environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0) return {-1, "", program.string() + " did not start"};
    int status = 0;
    waitpid(child, &status, 0);
    return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, readFile(streams / "1"), readFile(streams / "2")};
}

ToolResult runKerf(const std::vector<std::string>& arguments) { return runProgram(binaryFolder() / "kerf", arguments); }

}  // namespace kerf::test
