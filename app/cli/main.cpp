#include "app/cli/commands.h"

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
    return runCommandLine({"kerf", "View, cut, profile and export Caffe2 and ONNX nets"}, commands, argc, argv);
}
