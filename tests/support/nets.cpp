#include "tests/support/nets.h"

#include <QRegularExpression>

#include <random>

#include "engine/base/text.h"
#include "engine/dialects/caffe2/dialect.h"
#include "engine/dialects/onnx/dialect.h"
#include "engine/runtime/executor.h"
#include "engine/runtime/sample_inputs.h"

namespace kerf::test {
namespace {

QString toQt(std::string_view text) { return QString::fromUtf8(text.data(), text.size()); }

TensorType parseType(std::string_view text) {
    const size_t open = text.find('[');
    TensorType type{parseDType(text.substr(0, open)).value()};
    for (const std::string& dim : splitList(text.substr(open + 1, text.find(']') - open - 1), ',')) {
        type.shape.push_back(parseInteger(dim) ? Dim(*parseInteger(dim)) : Dim::symbol(dim));
    }
    return type;
}

Attribute::Data parseAttribute(const QString& text) {
    const bool isList = text.startsWith('[');
    Ints integers;
    std::vector<float> reals;
    std::vector<std::string> words;
    for (const QString& item : (isList ? text.mid(1).chopped(1) : text).split(' ', Qt::SkipEmptyParts)) {
        bool ok = false;
        words.push_back(item.toStdString());
        if (const float real = item.toFloat(&ok); ok) reals.push_back(real);
        if (const int64_t integer = item.toLongLong(&ok); ok) integers.push_back(integer);
    }
    using Data = Attribute::Data;
    if (integers.size() == words.size()) return isList ? Data(integers) : Data(integers[0]);
    if (reals.size() == words.size()) return isList ? Data(reals) : Data(reals[0]);
    return isList ? Data(words) : Data(words[0]);
}

class NetParser {
public:
    NetParser(Format format, int opset) : m_format(format), m_opset(opset) {}

    void parseStatement(const std::string& line) {
        const std::vector<std::string> words = splitList(line, ' ');
        if (words[0] == "input") {
            m_graph.inputs.push_back(define(words[1]));
            if (words.size() > 2) m_graph.values.back().declared = parseType(words[2]);
        } else if (words[0] == "weight") {
            const std::string_view tensor = std::string_view(line).substr(line.find(' ' + words[2]) + 1);
            const auto weight = std::make_shared<Weight>(parseTensor(tensor, m_graph.values.size()));
            m_graph.values[define(words[1])].weight = weight;
        } else if (words[0] == "output") {
            for (const std::string& name : splitList(line.substr(7), ',')) m_graph.outputs.push_back(use(name));
        } else {
            parseNode(toQt(line));
        }
    }

    GraphPtr finish() { return std::make_shared<Graph>(std::move(m_graph)); }

private:
    void parseNode(const QString& line) {
        static const QRegularExpression nodePattern(R"(^([^=]*)= *(?:([\w.]+)\.)?(\w+)(?:<(.*)>)?\((.*)\)$)");
        static const QRegularExpression attributePattern(R"((\w+)=(\[[^\]]*\]|\S+))");
        const QRegularExpressionMatch match = nodePattern.match(line);
        require(match.hasMatch(), "cannot parse \"{}\"", line.toStdString());
        Node node{.type = match.captured(3).toStdString(), .domain = match.captured(2).toStdString()};
        if (m_format == Format::Onnx) node.opset = node.domain.empty() ? m_opset : 1;
        node.row = dialectFor(m_format)->findOp(node.domain, node.type);
        for (const QRegularExpressionMatch& attribute : attributePattern.globalMatch(match.captured(4))) {
            node.attributes.push_back({attribute.captured(1).toStdString(), parseAttribute(attribute.captured(2))});
        }
        if (!match.captured(5).isEmpty()) {
            for (const QString& name : match.captured(5).split(','))
                node.inputs.push_back(use(name.trimmed().toStdString()));
        }
        for (const QString& name : match.captured(1).split(','))
            node.outputs.push_back(define(name.trimmed().toStdString()));
        m_graph.addNode(std::move(node));
    }

    ValueId define(const std::string& name) {
        if (name.empty()) return noValue;
        const std::string unique = m_current.contains(name) ? fmt::format("{}_{}", name, m_graph.values.size()) : name;
        return m_current[name] = m_graph.addValue({.name = unique, .source = name});
    }

    ValueId use(const std::string& name) const {
        require(name.empty() || m_current.contains(name), "\"{}\" is not defined", name);
        return name.empty() ? noValue : m_current.at(name);
    }

    Format m_format;
    int m_opset;
    Graph m_graph{.name = "test"};
    std::map<std::string, ValueId> m_current;
};

}  // namespace

const Dialect* dialectFor(Format format) { return format == Format::Onnx ? &onnx::dialect() : &caffe2::dialect(); }

Model parseNet(std::string_view text, Format format, int opset) {
    NetParser parser(format, opset);
    for (const std::string& line : splitList(text, '\n')) {
        for (const std::string& statement : splitList(line, ';')) parser.parseStatement(statement);
    }
    return {.dialect = dialectFor(format), .graph = parser.finish()};
}

Tensor parseTensor(std::string_view text, uint64_t seed) {
    const TensorType type = parseType(text);
    std::vector<double> values;
    for (const std::string& word : splitList(text.substr(text.find(']') + 1), ' ')) values.push_back(std::stod(word));
    if (values.empty()) {
        std::mt19937_64 random(seed);
        values.resize(type.elements().value());
        for (double& value : values)
            value = isFloat(type.dtype) ? double(random() % 4096) / 2048 - 1 : double(random() % 2);
    }
    return Tensor::of(toInts(type.shape), values).cast(type.dtype);
}

Tensors runNet(const Model& model, const NamedTensors& inputs) {
    Executor executor(model.graph);
    return executor.run(
        executor.inputsFrom(Workspace(drawInputs(*inferShapes(model.graph, hintsFrom(inputs)), inputs))));
}

}  // namespace kerf::test
