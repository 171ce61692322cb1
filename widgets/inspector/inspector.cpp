#include <QAbstractTextDocumentLayout>
#include <QBoxLayout>
#include <QComboBox>
#include <QTextBrowser>

#include "engine/ir/graph/stored_tensor.h"
#include "widgets/common/controls.h"
#include "widgets/common/strings.h"
#include "widgets/document/runs.h"
#include "widgets/inspector/pages.h"
#include "widgets/inspector/tensor_view.h"
#include "widgets/panels/panel.h"
#include "widgets/panels/panels.h"

namespace kerf {
namespace {

class Inspector final : public Panel {
public:
    explicit Inspector(Document& document) : Panel(document), m_tensorView(new TensorView(document)) {
        m_text->setAccessibleName("Inspector");
        m_text->setOpenLinks(false);
        m_text->setWordWrapMode(QTextOption::WrapAtWordBoundaryOrAnywhere);
        m_text->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
        m_text->document()->setDocumentMargin(12);
        QBoxLayout* column = makeColumn(this);
        column->addWidget(m_text, 2);
        column->addWidget(m_scopeStrip);
        column->addWidget(m_tensorView, 3);
        m_scopeBlob->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
        connect(m_scopeBlob, &QComboBox::activated, this, [this](int index) { showBlob(m_scopeBlobs[index]); });
        connect(m_text, &QTextBrowser::anchorClicked, this, [this](const QUrl& url) {
            // Following a link replaces the page, so it waits until the click is over. An edit may arrive before that.
            QTimer::singleShot(0, this, [this, url, snapshot = this->document().snapshot()] {
                if (snapshot == this->document().snapshot()) follow(url.scheme(), url.path().toInt());
            });
        });
        connect(
            m_text->document()->documentLayout(), &QAbstractTextDocumentLayout::documentSizeChanged, this,
            [this] { fitText(); }, Qt::QueuedConnection);
    }

private:
    void refresh(Document::Changes changes) override {
        if (!(changes & ~Document::Changes(Document::StatusChange | Document::SettingsChange))) return;
        const Selection& selection = document().selection();
        if (const GraphPtr& graph = selection.nested ? selection.nested : now().model.graph; graph != m_graph) {
            m_graph = graph;
            m_readers.emplace(*graph);
        }
        if (QString page = pageFor(document(), *m_readers); page != m_page) {
            m_page = std::move(page);
            m_text->setHtml(m_page);
        }
        if (changes & (Document::SelectionChange | Document::ValuesChange)) showValues(selection);
        fitText();
    }

    void showBlob(const ScopeBlob& blob) {
        m_tensorView->showTensor(blob.label, [tensor = blob.tensor] { return Tensor(tensor); });
    }

    void showValues(const Selection& selection) {
        const ValueId id = selection.value;
        const auto& activations = document().activations();
        const Tensor tensor = id != noValue && activations && !selection.nested ? activations->values[id] : Tensor();
        m_scopeBlobs = blobsInScope(tensor);
        m_scopeBlob->clear();
        for (const ScopeBlob& blob : m_scopeBlobs) m_scopeBlob->addItem(shown(blob.label));
        m_scopeStrip->setVisible(!m_scopeBlobs.empty());
        m_tensorView->setVisible(id != noValue);
        if (id == noValue) return m_tensorView->showNothing({});

        const std::string& name = m_graph->values[id].source;
        if (!m_scopeBlobs.empty()) {
            showBlob(m_scopeBlobs[0]);
        } else if (tensor) {
            showBlob({name, tensor});
        } else if (const WeightPtr weight = storedTensorOf(*m_graph, id)) {
            m_tensorView->showTensor(name, [weight] { return weight->load(); });
        } else if (selection.nested) {
            m_tensorView->showNothing("Values inside a nested net are not kept.");
        } else {
            m_tensorView->showNothing(activations ? "Nothing reads it, so the run did not make it."
                                                  : "Run the net (Ctrl+R) to see what flows through here.");
        }
    }

    /// Above a tensor's values, the text takes no more room than it needs.
    void fitText() {
        m_text->setMaximumHeight(m_tensorView->isHidden() ? QWIDGETSIZE_MAX
                                                          : int(m_text->document()->size().height()) + 2);
    }

    void follow(const QString& kind, int id) {
        const GraphPtr nested = document().selection().nested;
        const std::vector<NodeId> owner = nested ? document().selection().ops : std::vector<NodeId>();
        if (kind == "value") return document().select({.ops = owner, .value = ValueId(id), .nested = nested});
        if (kind == "group") return document().selectGroups({id});
        if (nested) return document().select({.ops = owner, .nested = nested, .nestedOp = NodeId(id)});
        if (kind == "op") return document().selectOps({NodeId(id)});

        const std::vector<NodeId>& among = document().selection().ops;
        std::vector<NodeId> ops;
        for (int node = 0; node < std::ssize(m_graph->nodes); ++node) {
            const bool listed = among.empty() || std::ranges::binary_search(among, NodeId(node));
            if (listed && m_graph->nodes[node].type == m_graph->nodes[id].type) ops.push_back(NodeId(node));
        }
        document().selectOps(std::move(ops));
    }

    QTextBrowser* m_text = new QTextBrowser;
    QComboBox* m_scopeBlob = makeComboBox("Blob of the scope");
    QWidget* m_scopeStrip = makeStrip({m_scopeBlob});
    std::vector<ScopeBlob> m_scopeBlobs;
    TensorView* m_tensorView;
    QString m_page;
    GraphPtr m_graph;
    std::optional<Readers> m_readers;
};

}  // namespace

QWidget* makeInspector(Document& document) { return new Inspector(document); }

}  // namespace kerf
