#include "engine/partition/placement/support.h"

#include <algorithm>

#include "engine/base/real_number.h"
#include "engine/base/running_job.h"
#include "engine/base/text.h"
#include "engine/ir/graph/nested.h"
#include "engine/partition/placement/net_facts.h"

namespace kerf {
namespace {

/// What an op reads, and what it makes that something needs.
void collectTensors(const NetFacts& net, int op, std::vector<ValueId>& tensors) {
    tensors.assign(net.reads(op).begin(), net.reads(op).end());
    const std::vector<ValueId>& outputs = net.graph().nodes[op].outputs;
    for (const ValueId output : outputs) {
        if (output == noValue) continue;
        const bool isUsed = !net.readers().of(output).empty() || net.readers().isOutput(output);
        if (isUsed || output == outputs[0]) tensors.push_back(output);
    }
}

/// Finds the ops whose shapes a target cannot plan for, and where each such shape began.
class ShapeCheck {
public:
    ShapeCheck(const NetFacts& net, Target::ShapeNeed need)
        : m_net(net), m_need(need), m_origins(net.graph().values.size(), noValue) {}

    /// Ops must be asked about in order.
    Refusal refusal(int op, std::span<const ValueId> tensors) {
        ValueId first = noValue;
        for (const ValueId value : tensors) {
            if (suffices(value)) continue;
            if (first == noValue) first = value;
            if (m_origins[value] != noValue) continue;
            const bool inherits = value != first && m_net.graph().values[value].producer == op;
            m_origins[value] = inherits ? m_origins[first] : value;
        }
        if (first == noValue) return std::nullopt;
        const std::string& name = m_net.graph().values[first].name;
        const TensorType* type = m_net.shapes()->type(first);
        if (!type) return fmt::format("the shape of \"{}\" is unknown: {}", name, whyUnknown(op, m_origins[first]));
        return fmt::format("the shape {} of \"{}\" {}; that began at {}", type->shape, name,
                           m_need == Target::ShapeNeed::Fixed ? "is not fixed" : "has no bound",
                           placeOf(m_origins[first]));
    }

private:
    bool suffices(ValueId value) const {
        if (m_net.isWeight(value)) return true;
        if (m_need == Target::ShapeNeed::Bounded) return m_net.bytes(value).isBounded();
        const TensorType* type = m_net.shapes()->type(value);
        return type && isConstant(type->shape);
    }

    std::string placeOf(ValueId origin) const {
        const Value& value = m_net.graph().values[origin];
        return value.producer == noNode ? fmt::format("input \"{}\"", value.source)
                                        : m_net.graph().describe(value.producer);
    }

    std::string whyUnknown(int op, ValueId origin) const {
        const Shapes& shapes = *m_net.shapes();
        const int problem = shapes.nodes[op].problem;
        return problem < 0 ? "that began at " + placeOf(origin) : shapes.problems[problem].message;
    }

    const NetFacts& m_net;
    Target::ShapeNeed m_need;
    std::vector<ValueId> m_origins;
};

/// Holds an op against the rules of a target file.
class RuleCheck {
public:
    RuleCheck(const NetFacts& net, const Target& target) : m_net(net), m_target(target) {
        for (const OpRule& rule : target.rules) {
            for (const std::string& type : rule.types) m_rules[lowercase(type)].push_back(&rule);
        }
    }

    Refusal refusal(int op, std::span<const ValueId> tensors) const {
        const Node& node = m_net.graph().nodes[op];
        if (m_target.rules.empty()) return tensorRefusal(tensors, true);
        if (const Node* missing = firstWithoutRule(node)) {
            return fmt::format("{} does not support {}{}", m_target.name, missing->type,
                               missing == &node ? "" : ", which a nested net holds");
        }
        Refusal first;
        for (const OpRule* rule : rulesFor(node)) {
            Refusal refusal = ruleRefusal(*rule, node);
            if (!refusal) refusal = tensorRefusal(tensors, rule->elementTypes.empty());
            if (!refusal) return std::nullopt;
            if (!first) first = std::move(refusal);
        }
        return first;
    }

private:
    std::span<const OpRule* const> rulesFor(const Node& node) const {
        for (const std::string& key : {lowercase(node.domain + "." + node.type), lowercase(node.type), {"*"}}) {
            if (const auto found = m_rules.find(key); found != m_rules.end()) return found->second;
        }
        return {};
    }

    const Node* firstWithoutRule(const Node& node) const {
        return findWithin(node, [&](const Node& op) { return rulesFor(op).empty(); });
    }

    Refusal tensorRefusal(std::span<const ValueId> tensors, bool checkElements) const {
        for (const ValueId value : tensors) {
            const TensorType* type = m_net.shapes()->type(value);
            if (!type || m_net.isConstant(value)) continue;
            const std::string& name = m_net.graph().values[value].name;
            if (type->dtype == DType::Handle && m_target.shapes != Target::ShapeNeed::None) {
                return fmt::format("\"{}\" is not a tensor of numbers", name);
            }
            if (checkElements && !allows(m_target.elementTypes, type->dtype)) {
                return fmt::format("{} does not support {} elements, which \"{}\" has", m_target.name, type->dtype,
                                   name);
            }
            if (m_target.maxRank && type->rank() > *m_target.maxRank) {
                return fmt::format("{} supports ranks up to {}, and \"{}\" has rank {}", m_target.name,
                                   *m_target.maxRank, name, type->rank());
            }
        }
        return std::nullopt;
    }

    Refusal ruleRefusal(const OpRule& rule, const Node& node) const {
        const auto refuse = [&](const std::string& how) {
            return fmt::format("{} does not support {} {}", m_target.name, node.type, how);
        };
        const auto input = [&](size_t index) { return index < node.inputs.size() ? node.inputs[index] : noValue; };
        if (const TensorType* type = input(0) == noValue ? nullptr : m_net.shapes()->type(input(0))) {
            if (!allows(rule.elementTypes, type->dtype)) return refuse(fmt::format("on {} elements", type->dtype));
            if (type->rank() < rule.minRank.value_or(0) || type->rank() > rule.maxRank.value_or(type->rank())) {
                return refuse(fmt::format("on a tensor of rank {}", type->rank()));
            }
        }
        for (const int index : rule.constantInputs) {
            const ValueId value = input(index);
            if (value == noValue || (m_net.isConstant(value) && !m_net.isDefault(value))) continue;
            return refuse(fmt::format(
                "unless \"{}\" is constant{}", m_net.graph().values[value].name,
                m_net.isDefault(value) ? ", and the net lists it as an input, which callers may replace" : ""));
        }
        const int64_t outputs = node.outputs.size() - std::ranges::count(node.outputs, noValue);
        if (rule.maxOutputs && outputs > *rule.maxOutputs) return refuse("with " + counted(outputs, "output"));
        for (const AttributeRule& condition : rule.attributes) {
            const Attribute* attribute = node.attribute(condition.name);
            if (attribute && !meets(*attribute, condition)) {
                return refuse(fmt::format("with {} = {}", attribute->name, *attribute));
            }
        }
        return std::nullopt;
    }

    static bool allows(const std::vector<DType>& list, DType type) {
        return list.empty() || std::ranges::count(list, type) > 0;
    }

    static bool meets(const Attribute& attribute, const AttributeRule& rule) {
        const auto text = [&](const std::string& value) {
            const auto isIt = [&](const std::string& choice) { return lowercase(choice) == lowercase(value); };
            return rule.oneOf.empty() || std::ranges::any_of(rule.oneOf, isIt);
        };
        // Attributes hold single precision, so the rule's numbers are rounded to that.
        const auto number = [&](double value) {
            const auto isIt = [&](const std::string& choice) {
                const std::optional<double> parsed = parseReal(choice);
                return parsed && float(*parsed) == float(value);
            };
            return (rule.oneOf.empty() || std::ranges::any_of(rule.oneOf, isIt)) &&
                   float(value) >= float(rule.min.value_or(value)) && float(value) <= float(rule.max.value_or(value));
        };
        if (rule.forbidden) return false;
        if (const auto* value = attribute.as<int64_t>()) return number(double(*value));
        if (const auto* value = attribute.as<float>()) return number(*value);
        if (const auto* value = attribute.as<std::string>()) return text(*value);
        if (const auto* values = attribute.as<Ints>()) return std::ranges::all_of(*values, number);
        if (const auto* values = attribute.as<std::vector<float>>()) return std::ranges::all_of(*values, number);
        if (const auto* values = attribute.as<std::vector<std::string>>()) return std::ranges::all_of(*values, text);
        return true;
    }

    const NetFacts& m_net;
    const Target& m_target;
    std::unordered_map<std::string, std::vector<const OpRule*>> m_rules;
};

}  // namespace

DevicePtr deviceOf(const Target& target) {
    if (target.device.empty()) return nullptr;
    try {
        return openDevice(target.device);
    } catch (const Error&) {
        return nullptr;
    }
}

Support::Support(const NetFacts& net, const Target& target) : m_unsupported(net.opCount()), m_unbounded(net.opCount()) {
    const auto indexOf = [&](Refusal refusal) {
        if (!refusal) return 0;
        m_reasons.push_back(std::move(*refusal));
        return int(m_reasons.size()) - 1;
    };
    if (target.isHost()) return;
    const DevicePtr device = deviceOf(target);
    // A device on this machine gets its shapes when it runs, and so needs no bounds.
    const bool needsShapes =
        target.shapes == Target::ShapeNeed::Fixed || (target.shapes != Target::ShapeNeed::None && !device);
    ShapeCheck shapes(net, target.shapes);
    const RuleCheck rules(net, target);
    std::vector<Refusal> ofDevice = device ? device->refusals(*net.shapes()) : std::vector<Refusal>(net.opCount());
    require(ofDevice.size() == net.opCount(), "{} did not answer for every op", target.device);
    std::vector<ValueId> tensors;
    for (int op = 0; op < net.opCount(); ++op) {
        RunningJob::checkCancelled();
        collectTensors(net, op, tensors);
        if (needsShapes) m_unbounded[op] = indexOf(shapes.refusal(op, tensors));
        Refusal refusal = rules.refusal(op, tensors);
        m_unsupported[op] = indexOf(std::move(refusal ? refusal : ofDevice[op]));
    }
}

std::optional<Fallback> Support::refusal(int op, bool allowed) const {
    if (takes(op, allowed)) return std::nullopt;
    if (!allowed && m_unsupported[op] != 0) return Fallback{Fallback::Cause::Unsupported, m_reasons[m_unsupported[op]]};
    return Fallback{Fallback::Cause::UnboundedShape, m_reasons[m_unbounded[op]]};
}

}  // namespace kerf
