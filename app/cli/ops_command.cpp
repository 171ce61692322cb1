#include "app/cli/commands.h"
#include "app/cli/output.h"
#include "engine/ir/dialect.h"

namespace kerf {
namespace {

/// The ops of one format and domain.
struct Section {
    std::string_view format;
    std::string_view domain;
    std::vector<const OpDefinition*> rows;

    std::string title() const { return domain.empty() ? std::string(format) : fmt::format("{}: {}", format, domain); }
};

std::vector<Section> allSections() {
    std::vector<Section> sections;
    for (const Dialect* dialect : Registry<Dialect>::all()) {
        for (const auto& [key, row] : dialect->ops()) {
            const std::string_view domain = key.first;
            if (sections.empty() || sections.back().format != dialect->name() || sections.back().domain != domain)
                sections.push_back({dialect->name(), domain, {}});
            sections.back().rows.push_back(&row);
        }
    }
    return sections;
}

void printMarkdown(const std::vector<Section>& sections) {
    fmt::print(
        "# Supported ops\n\n"
        "Kerf infers the shapes of these ops and runs them, unless an entry says otherwise. "
        "Any other op still opens, is\n"
        "drawn, is cut and saves. See [ONNX](onnx.md) and [Caffe2](caffe2.md) for the limits of each format.\n\n"
        "This page is generated: `kerf ops --markdown > docs/ops.md`.\n");
    for (const Section& section : sections) {
        fmt::print("\n## {}\n\n{} ops.\n\n| Op | Kind | What it does |\n| --- | --- | --- |\n", section.title(),
                   section.rows.size());
        for (const OpDefinition* row : section.rows) {
            std::string summary;
            for (const char c : row->summary)
                summary += std::string_view("*|<").find(c) == std::string::npos ? std::string{c} : std::string{'\\', c};
            fmt::print("| `{}` | {} | {} |\n", row->type, row->kind, summary);
        }
    }
}

int printOps(const Arguments& arguments) {
    const std::vector<Section> sections = allSections();
    if (arguments.has("markdown")) {
        arguments.refuse({"json"}, "with --markdown");
        printMarkdown(sections);
        return 0;
    }
    Json ops = Json::array();
    std::vector<std::vector<std::string>> rows{{"Format", "Op", "What it does"}};
    for (const Section& section : sections) {
        for (const OpDefinition* row : section.rows) {
            ops.push_back({{"format", section.format},
                           {"domain", section.domain},
                           {"type", row->type},
                           {"kind", toString(row->kind)},
                           {"signature", row->signature},
                           {"summary", row->summary}});
            rows.push_back({section.title(), std::string(row->type), std::string(row->summary)});
        }
    }
    arguments.has("json") ? printJson({{"ops", ops}}) : printTable("lll", rows);
    return 0;
}

}  // namespace

Command opsCommand() {
    return {"ops", "List the ops that Kerf knows", {{"--markdown", "", "Print them as a page of tables"}}, printOps};
}

}  // namespace kerf
