#include "app/cli/commands.h"
#include "engine/base/platform/interrupts.h"

int main(int argc, char** argv) {
    using namespace kerf;
    std::vector<Command> commands = {
        inspectCommand(),    //
        renderCommand(),     //
        partitionCommand(),  //
        tuneCommand(),       //
        splitCommand(),      //
        targetsCommand(),    //
        optimizeCommand(),   //
        convertCommand(),    //
        extractCommand(),    //
        diffCommand(),       //
        runCommand(),        //
        profileCommand(),    //
        devicesCommand(),    //
        checkCommand(),      //
        opsCommand(),        //
    };
    for (Command& command : commands) command.options.push_back({"--json", "", "Print the result as JSON"});
    const Command program{"kerf", "View, cut, profile and export Caffe2 and ONNX nets"};
    return runInterruptibly(
        [&](const Progress& progress) { return runCommandLine(program, commands, argc, argv, progress); });
}
