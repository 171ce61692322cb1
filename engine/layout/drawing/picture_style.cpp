#include "engine/layout/drawing/picture_style.h"

#include <map>
#include <optional>

#include "engine/base/text.h"
#include "engine/base/time_text.h"
#include "engine/layout/drawing/regions.h"
#include "engine/layout/geometry/cards.h"
#include "engine/layout/geometry/text_metrics.h"
#include "engine/partition/cut.h"
#include "engine/runtime/device_traits.h"

namespace kerf::layout {
namespace {

constexpr int maxLegendEntries = 13;
constexpr double groupPadding = 11;
constexpr double framePadding = 6;

/// By card, the key that all its ops share, or else `none`. A connector goes with its card.
template <class KeyOf>
std::vector<int> sharedKeys(const Picture& picture, const KeyOf& keyOf) {
    std::vector<int> keys;
    for (const Card& card : picture.cards) {
        keys.push_back(card.holdsOps() ? keyOf(card.node) : card.isConnector() ? keys[card.host] : none);
    }
    for (const NodeId node : picture.net->drawnNodes()) {
        const int card = picture.cardOf[node];
        if (card != none && keys[card] != keyOf(node)) keys[card] = none;
    }
    return keys;
}

std::string formatMilliseconds(double milliseconds) { return formatTime(Milliseconds(milliseconds)); }

std::string groupLabel(const TransformSubgraph& group) { return fmt::format("{} · {}", group.group_id, group.device); }

class StyleBuilder {
public:
    StyleBuilder(const Picture& picture, const StyleOptions& options)
        : m_picture(picture), m_net(*picture.net), m_options(options), m_palette(paletteOf(options.theme)) {}

    PictureStyle make() {
        m_style.theme = m_options.theme;
        m_style.cardColors.assign(m_picture.cards.size(), m_palette.neutral);
        m_style.isBoundary.resize(m_picture.wires.size());
        colorCards();
        if (m_options.cut) markCut(*m_options.cut);
        if (!m_picture.options.open.empty()) frameOpenFolds();
        return std::move(m_style);
    }

private:
    void colorCards() {
        switch (m_options.colorBy) {
        case ColorBy::Kind: return colorByKind();
        case ColorBy::Group: return colorByGroup();
        case ColorBy::Device: return colorByDevice();
        case ColorBy::ElementType: return colorByElementType();
        case ColorBy::Time:
            return colorByAmount(m_options.milliseconds.empty() ? "Time (profile the net first)" : "Time",
                                 formatMilliseconds, [&](NodeId node) {
                                     if (node >= m_options.milliseconds.size()) return Estimate::unknown();
                                     return Estimate{m_options.milliseconds[node]};
                                 });
        case ColorBy::Flops:
            return colorByAmount("FLOPs", formatCount, [&](NodeId node) { return m_net.cost(node).flops; });
        case ColorBy::Memory:
            return colorByAmount("Bytes moved", formatBytes, [&](NodeId node) { return m_net.cost(node).bytes; });
        }
    }

    /// `describe` gives the legend's entry for a key.
    void colorByKey(std::string title, const std::vector<int>& keys, const std::function<Legend::Entry(int)>& describe,
                    std::string_view otherwise) {
        std::map<int, Legend::Entry> entries;
        bool hasOthers = false;
        for (int card = 0; card < keys.size(); ++card) {
            if (!m_picture.cards[card].holdsOps()) continue;
            hasOthers |= keys[card] == none;
            if (keys[card] == none) continue;
            const auto [entry, isNew] = entries.try_emplace(keys[card]);
            if (isNew) entry->second = describe(keys[card]);
            m_style.cardColors[card] = entry->second.color;
        }
        Legend& legend = m_style.legend = {std::move(title)};
        for (auto& [key, entry] : entries) {
            if (legend.entries.size() == maxLegendEntries) {
                legend.entries.push_back({fmt::format("and {} more", entries.size() - maxLegendEntries), noColor});
                break;
            }
            legend.entries.push_back({elided(entry.label, smallFont, 150), entry.color});
        }
        if (hasOthers) legend.entries.push_back({std::string(otherwise), m_palette.neutral});
    }

    void colorByKind() {
        constexpr int foldKey = int(OpKind::Unknown) + 1;
        std::vector<int> keys;
        for (const Card& card : m_picture.cards)
            keys.push_back(card.role == Card::Role::Fold ? foldKey : int(card.kind));
        const auto describe = [&](int key) -> Legend::Entry {
            if (key == foldKey) return {"Collapsed", m_palette.fold};
            return {std::string(toString(OpKind(key))), kindColor(OpKind(key), m_options.theme)};
        };
        colorByKey("Op kind", keys, describe, "");
    }

    void colorByGroup() {
        const Cut* cut = m_options.cut;
        const auto keys = sharedKeys(m_picture, [&](NodeId node) { return cut ? cut->groupOf[node] : none; });
        const auto describe = [&](int group) -> Legend::Entry {
            return {groupLabel(cut->groups[group]), groupColor(*cut, group, m_options.theme)};
        };
        colorByKey("Group", keys, describe, cut ? "Several" : "No cut");
    }

    void colorByDevice() {
        const Cut* cut = m_options.cut;
        std::vector<std::string> devices{hostDevice};
        std::vector<int> deviceOf;
        for (int group = 0; cut && group < cut->groups.size(); ++group) {
            const std::string& device = cut->groups[group].device;
            deviceOf.push_back(int(std::ranges::find(devices, device) - devices.begin()));
            if (deviceOf.back() == devices.size()) devices.push_back(device);
        }
        const auto keys = sharedKeys(m_picture, [&](NodeId node) { return cut ? deviceOf[cut->groupOf[node]] : none; });
        const auto describe = [&](int device) -> Legend::Entry {
            const Theme theme = m_options.theme;
            return {devices[device],
                    device == 0 ? kindColor(OpKind::Unknown, theme) : categoryColor(device - 1, theme)};
        };
        colorByKey("Device", keys, describe, cut ? "Several" : "No cut");
    }

    void colorByElementType() {
        const auto keys = sharedKeys(m_picture, [&](NodeId node) {
            const std::vector<ValueId>& outputs = m_net.graph().nodes[node].outputs;
            const TensorType* type = outputs.empty() || outputs[0] == noValue ? nullptr : m_net.type(outputs[0]);
            return type ? int(type->dtype) : none;
        });
        int met = 0;
        const auto describe = [&](int key) -> Legend::Entry {
            // float32 has the same colour in every net.
            const int category = DType(key) == DType::Float32 ? 0 : 1 + met++ % 7;
            return {std::string(toString(DType(key))), categoryColor(category, m_options.theme)};
        };
        colorByKey("Element type", keys, describe, "Unknown or several");
    }

    using AmountOf = std::function<Estimate(NodeId)>;

    /// Colour goes by the square root, so that ops of middling cost still show beside the largest.
    void colorByAmount(std::string title, std::string (*format)(double), const AmountOf& amountOf) {
        std::vector<Estimate> totals(m_picture.cards.size());
        double largest = 0;
        for (int node = 0; node < m_picture.cardOf.size(); ++node) {
            const int card = m_picture.cardOf[node];
            if (card == none) continue;
            totals[card] += amountOf(NodeId(node));
            largest = std::max(largest, totals[card].value);
        }
        m_style.badges.resize(totals.size());
        bool hasUnknown = false;
        bool isAssumed = false;
        for (int card = 0; card < totals.size(); ++card) {
            if (!m_picture.cards[card].holdsOps()) continue;
            const Estimate& total = totals[card];
            if (total.isUnlimited && total.least == 0) {
                hasUnknown = true;
                continue;
            }
            isAssumed |= total.isAssumed;
            m_style.cardColors[card] =
                heatColor(total.value > 0 ? std::sqrt(total.value / largest) : 0, m_options.theme);
            if (total.value > 0) m_style.badges[card] = formatEstimate(total, format, Charset::Unicode);
        }
        Legend& legend = m_style.legend = {std::move(title), {}, isAssumed ? m_net.assumedSizes() : ""};
        for (const double share : {1.0, 0.75, 0.5, 0.25, 0.0}) {
            if (largest > 0)
                legend.entries.push_back({format(share * share * largest), heatColor(share, m_options.theme)});
        }
        if (hasUnknown) legend.entries.push_back({"Unknown", m_palette.neutral});
    }

    static void setLabel(Area& area, std::string_view label, bool atRight) {
        area.label = elided(label, tagFont, 140);
        const double width = std::ceil(textWidth(area.label, tagFont)) + 2 * labelPadding + 2;
        // Edges mostly enter at the middle, so a long label hangs out past the corner rather than over them.
        const double inset = std::min(8.0, area.rect.width() / 2 - 8 - width);
        const double left = atRight ? area.rect.right - inset - width : area.rect.left + inset;
        area.labelRect = Rect::sized({left, area.rect.top - labelHeight + (atRight ? 4 : 7)}, width, labelHeight);
    }

    void markCut(const Cut& cut) {
        const auto groups = sharedKeys(m_picture, [&](NodeId node) { return cut.groupOf[node]; });
        for (const Region& region : regionsOf(m_picture, groups, groupPadding)) {
            Area& area = m_style.groups.emplace_back(Area{region.rect, groupColor(cut, region.key, m_options.theme)});
            if (region.starts) setLabel(area, groupLabel(cut.groups[region.key]), false);
        }
        std::vector<bool> crosses(m_net.graph().values.size());
        for (const ValueId value : cut.boundary) crosses[value] = true;
        for (int wire = 0; wire < m_picture.wires.size(); ++wire) {
            const ValueId value = m_picture.wires[wire].value;
            m_style.isBoundary[wire] = value != noValue && crosses[value];
        }
        if (!cut.boundary.empty()) m_style.legend.entries.push_back({"Boundary tensor", m_palette.boundary});
    }

    void frameOpenFolds() {
        const Outline& outline = *m_picture.options.outline;
        std::vector<int> keys;
        for (const Card& card : m_picture.cards) {
            keys.push_back(card.role == Card::Role::Fold ? outline.folds[card.fold].parent
                           : card.role == Card::Role::Op ? outline.foldOf[card.node]
                           : card.isConnector()          ? keys[card.host]
                                                         : none);
        }
        for (const Region& region : regionsOf(m_picture, keys, framePadding)) {
            Area& area = m_style.frames.emplace_back(Area{region.rect, m_palette.fold, region.key});
            if (region.starts) setLabel(area, "− " + outline.folds[region.key].label, true);
        }
    }

    const Picture& m_picture;
    const ShownNet& m_net;
    const StyleOptions& m_options;
    const Palette& m_palette;
    PictureStyle m_style;
};

}  // namespace

PictureStyle styleOf(const Picture& picture, const StyleOptions& options) {
    return StyleBuilder(picture, options).make();
}

}  // namespace kerf::layout
