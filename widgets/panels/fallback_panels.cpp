#include <QBoxLayout>

#include "widgets/common/card_list.h"
#include "widgets/common/controls.h"
#include "widgets/common/strings.h"
#include "widgets/document/hand_edits.h"
#include "widgets/panels/cut_summary.h"
#include "widgets/panels/panel.h"
#include "widgets/panels/panels.h"

namespace kerf {
namespace {

constexpr const char* nothingFallsBack =
    "Every op is on the target.\nChoose a stricter one above to see what it refuses.";

class ReasonsPanel final : public Panel {
public:
    explicit ReasonsPanel(Document& document) : Panel(document) {
        makeColumn(this)->addWidget(m_list);
        m_list->setEmptyText(nothingFallsBack);
    }

private:
    void refresh(Document::Changes changes) override {
        if (!(changes & Document::CutChange)) return;
        const Graph& graph = now().graph();
        const auto& fallbacks = now().cut->fallbacks;
        std::map<std::pair<std::string_view, std::string_view>, size_t> positions;
        std::vector<std::vector<NodeId>> alike;
        for (int node = 0; node < std::ssize(fallbacks); ++node) {
            if (!fallbacks[node]) continue;
            const auto [entry, isNew] =
                positions.try_emplace({graph.nodes[node].type, fallbacks[node]->reason}, alike.size());
            if (isNew) alike.emplace_back();
            alike[entry->second].push_back(NodeId(node));
        }
        std::ranges::stable_sort(alike, std::greater(), &std::vector<NodeId>::size);

        std::vector<Card> cards;
        for (const std::vector<NodeId>& ops : std::span(alike).first(std::min(alike.size(), CardList::mostCards))) {
            const QString title = ops.size() == 1 ? shown(graph.describe(ops[0]))
                                                  : countText(std::ssize(ops), graph.nodes[ops[0]].type + " op");
            cards.push_back({title, shown(fallbacks[ops[0]]->reason), [this, ops] { document().selectOps(ops); }});
        }
        m_list->setCards(std::move(cards), alike.size());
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
        document().jobs().start(
            job, [this, snapshot = document().snapshot()](const Progress& progress) -> Jobs::Delivery {
                return [this, snapshot, blockers = rankBlockers(snapshot->partitioner, snapshot->plan, progress)] {
                    if (snapshot == document().snapshot()) list(blockers);
                };
            });
    }

    void list(const std::vector<Blocker>& blockers) {
        const bool isExact = hasExactFlops(now().summary);
        std::vector<Card> cards;
        for (const Blocker& blocker : std::span(blockers).first(std::min(blockers.size(), CardList::mostCards))) {
            cards.push_back({
                .title = shown(blocker.text),
                .detail =
                    isExact ? "Estimate " + timeText(now().summary.time) + " → " + timeText(blocker.after.time) : "",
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
