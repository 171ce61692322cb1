#include "app/cli/commands.h"
#include "app/cli/output.h"
#include "engine/api/catalog.h"
#include "engine/ir/lowering/op_definition.h"

namespace kerf {
namespace {

std::string titleOf(const OpSection& section) {
    return fmt::format("{}{}{}", section.format, section.domain.empty() ? "" : ": ", section.domain);
}

void printMarkdown(const std::vector<OpSection>& sections) {
    fmt::print(
        "# Supported ops\n\n"
        "Kerf infers the shapes of these ops and runs them, unless an entry says otherwise. "
        "Any other op still opens, is\n"
        "drawn, is cut and saves. See [ONNX](onnx.md) and [Caffe2](caffe2.md) for the limits of each format.\n\n"
        "This page is generated: `kerf ops --markdown > docs/ops.md`.\n");
    for (const OpSection& section : sections) {
        fmt::print("\n## {}\n\n{} ops.\n\n| Op | Kind | What it does |\n| --- | --- | --- |\n", titleOf(section),
                   section.ops.size());
        for (const OpDefinition* row : section.ops) {
            std::string summary;
            for (const char c : row->summary)
                summary += std::string_view("*|<").find(c) == std::string::npos ? std::string{c} : std::string{'\\', c};
            fmt::print("| `{}` | {} | {} |\n", row->type, row->kind, summary);
        }
    }
}

void printList(const std::vector<OpSection>& sections) {
    Rows rows{{"Format", "Op", "What it does"}};
    for (const OpSection& section : sections) {
        for (const OpDefinition* op : section.ops)
            rows.push_back({titleOf(section), std::string(op->type), std::string(op->summary)});
    }
    printTable("lll", rows);
}

int printOps(const Arguments& arguments) {
    if (arguments.has("markdown")) arguments.refuse({"json"}, "with --markdown");
    const std::vector<OpSection> sections = listOps();
    return printResult(
        arguments, [&] { return toJson(sections); },
        [&] { arguments.has("markdown") ? printMarkdown(sections) : printList(sections); });
}

}  // namespace

Command opsCommand() {
    return {"ops", "List the ops that Kerf knows", {{"--markdown", "", "Print them as a page of tables"}}, printOps};
}

}  // namespace kerf
