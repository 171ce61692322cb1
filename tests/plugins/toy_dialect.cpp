// A format of text lines, with two ops that no other format has:
//
//     toy net
//     input x 2 3
//     Twice y x
//     Plus z y x
//     output z

#include <map>

#include "engine/base/text.h"
#include "engine/ir/dialect.h"
#include "engine/ir/files/model_transaction.h"
#include "engine/ir/lowering/compose.h"
#include "engine/ir/lowering/node_reader.h"

using namespace kerf;

namespace {

constexpr std::string_view signature = "toy net\n";

constexpr OpDefinition toyOps[] = {
    {"Twice", OpKind::Math, "X -> Y", "2 * X", [](NodeReader& op) { op.setOutput(op.input(0) * 2.0); }},
    {"Plus", OpKind::Math, "A, B -> C", "A + B", [](NodeReader& op) { op.setOutput(op.input(0) + op.input(1)); }},
};

class ToyDialect final : public Dialect {
public:
    ToyDialect() : Dialect({.name = "Toy", .extensions = {".toy"}, .netInFolder = "net.toy"}, {{toyOps}}) {}

    Match recognize(std::string_view start) const override {
        return start.starts_with(signature) ? Match::Certain : Match::No;
    }

    Model read(const Path& path, const LoadOptions& /*options*/) const override {
        Graph graph;
        std::map<std::string, ValueId> values;
        const auto named = [&](const std::string& name) {
            require(values.contains(name), "nothing makes \"{}\"", name);
            return values.at(name);
        };
        for (const std::string& line : splitList(readTextFile(path).substr(signature.size()), '\n')) {
            const std::vector<std::string> words = splitList(line, ' ');
            require(words.size() >= 2, "the line \"{}\" names no tensor", line);
            if (words[0] == "output") {
                graph.outputs.push_back(named(words[1]));
                continue;
            }
            const ValueId made = graph.addValue({.name = words[1], .source = words[1]});
            const std::span<const std::string> rest = std::span(words).subspan(2);
            if (words[0] == "input") {
                TensorType& type = graph.values[made].declared.emplace(TensorType{DType::Float32});
                for (const std::string& size : rest) type.shape.emplace_back(parseInteger(size).value_or(1));
                graph.inputs.push_back(made);
            } else {
                Node node{.type = words[0], .outputs = {made}, .row = findOp("", words[0])};
                for (const std::string& name : rest) node.inputs.push_back(named(name));
                graph.addNode(std::move(node));
            }
            values[words[1]] = made;
        }
        return {.dialect = this, .graph = std::make_shared<const Graph>(std::move(graph)), .files = {path}};
    }

    void write(const Model& model, const Path& net, bool /*hasOwnFolder*/, ModelTransaction& files,
               const Progress& /*progress*/) const override {
        const Graph& graph = *model.graph;
        std::string text(signature);
        for (const ValueId input : graph.inputs) {
            const Value& value = graph.values[input];
            text += fmt::format("input {} {}\n", value.source, fmt::join(toInts(value.declared.value().shape), " "));
        }
        for (const Node& node : graph.nodes) {
            text += node.type + " " + graph.values[node.outputs[0]].source;
            for (const ValueId input : node.inputs) text += " " + graph.values[input].source;
            text += '\n';
        }
        for (const ValueId output : graph.outputs) text += "output " + graph.values[output].source + '\n';
        files.append(net, text);
    }
};

const Registration<Dialect, ToyDialect> registration;

}  // namespace
