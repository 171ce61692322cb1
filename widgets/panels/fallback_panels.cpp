#include <QBoxLayout>

#include <ranges>

#include "widgets/common/card_list.h"
#include "widgets/common/controls.h"
#include "widgets/common/strings.h"
#include "widgets/document/edits.h"
#include "widgets/panels/panel.h"
#include "widgets/panels/panels.h"

namespace kerf {
namespace {

constexpr const char* nothingFallsBack =
    "Every op is on the target.\nChoose a stricter one above to see what it refuses.";

using Cause = Fallback::Cause;

/// The ops off the target, in sets of one type and reason, the largest first. Constants that only follow their readers
/// come last. One open shape gives every op after it a reason of its own, so all such ops make one set.
std::vector<std::vector<NodeId>> alikeFallbacks(const Graph& graph, const Cut& cut) {
    using Key = std::pair<std::string_view, std::string_view>;
    std::map<Key, size_t> positions;
    std::vector<std::vector<NodeId>> sets;
    for (int node = 0; node < std::ssize(cut.fallbacks); ++node) {
        const std::optional<Fallback>& fallback = cut.fallbacks[node];
        if (!fallback) continue;
        const Key key =
            fallback->cause == Cause::UnboundedShape ? Key() : Key(graph.nodes[node].type, fallback->reason);
        const auto [entry, isNew] = positions.try_emplace(key, sets.size());
        if (isNew) sets.emplace_back();
        sets[entry->second].push_back(NodeId(node));
    }
    std::ranges::stable_sort(sets, std::greater(), [&](const std::vector<NodeId>& ops) {
        return std::pair(cut.fallbacks[ops[0]]->cause != Cause::WithReader, ops.size());
    });
    return sets;
}

class ReasonsPanel final : public Panel {
public:
    explicit ReasonsPanel(Document& document) : Panel(document) {
        makeColumn(this)->addWidget(m_list);
        m_list->setEmptyText(nothingFallsBack);
    }

private:
    void refresh(Document::Changes changes) override {
        if (!(changes & Document::CutChange)) return;
        const std::vector<std::vector<NodeId>> sets = alikeFallbacks(now().graph(), *now().cut);
        std::vector<Card> cards;
        for (const std::vector<NodeId>& ops : sets | std::views::take(CardList::maxCards)) cards.push_back(cardOf(ops));
        m_list->setCards(std::move(cards), sets.size());
    }

    Card cardOf(const std::vector<NodeId>& ops) const {
        const Graph& graph = now().graph();
        const Fallback& first = *now().cut->fallbacks[ops[0]];
        const auto select = [this, ops] { document().selectOps(ops); };
        if (ops.size() == 1) return {shown(graph.describe(ops[0])), shown(first.reason), select};
        if (first.cause == Cause::UnboundedShape)
            return {countText(std::ssize(ops), "op") + " with open shapes", "at the first, " + shown(first.reason),
                    select};
        return {countText(std::ssize(ops), graph.nodes[ops[0]].type + " op"), shown(first.reason), select};
    }

    CardList* m_list = new CardList("Reasons");
};

class BlockersPanel final : public Panel {
public:
    explicit BlockersPanel(Document& document) : Panel(document) { makeColumn(this)->addWidget(m_list); }

private:
    void refresh(Document::Changes changes) override {
        if (!(changes & Document::CutChange)) return;
        const QString job = "Ranking blockers";
        m_list->setCards({});
        if (now().summary.fallbacks == 0) {
            document().jobs().cancel(job);
            m_list->setEmptyText(nothingFallsBack);
            return;
        }
        m_list->setEmptyText("Trying what could be allowed…");
        const auto work = [this, snapshot = document().snapshot()](const Progress& progress) -> Jobs::Delivery {
            return [this, snapshot, blockers = rankBlockers(snapshot->partitioner, snapshot->plan, progress)] {
                if (snapshot == document().snapshot()) list(blockers);
            };
        };
        document().jobs().start(job, work, [this](const QString& error) { m_list->setEmptyText(error); });
    }

    void list(const std::vector<Blocker>& blockers) {
        const Estimate before = now().summary.timeEstimate();
        std::vector<Card> cards;
        for (const Blocker& blocker : blockers | std::views::take(CardList::maxCards)) {
            cards.push_back({
                .title = shown(blocker.text),
                .detail = before.isBounded() ? "Estimate " + timeEstimateText(before) + " → " +
                                                   timeEstimateText(blocker.after.timeEstimate())
                                             : "",
                .onChosen = [this, ops = blocker.ops] { document().selectOps(ops); },
                .button = "Try",
                .onButton = [this,
                             edit = blocker.edit] { applyEdit(document(), [&](const Snapshot&) { return edit; }); },
            });
        }
        m_list->setEmptyText("No single change would move more ops to the target.\nReasons says why each is off it.");
        m_list->setCards(std::move(cards), blockers.size());
    }

    CardList* m_list = new CardList("Blockers");
};

}  // namespace

QWidget* makeReasonsPanel(Document& document) { return new ReasonsPanel(document); }

QWidget* makeBlockersPanel(Document& document) { return new BlockersPanel(document); }

}  // namespace kerf
