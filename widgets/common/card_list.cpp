#include "widgets/common/card_list.h"

#include <QKeyEvent>
#include <QPainter>
#include <QStyledItemDelegate>
#include <QTextLayout>

#include "widgets/common/theme.h"

namespace kerf {
namespace {

constexpr int sideMargin = 12;
constexpr int topMargin = 8;

QRect buttonIn(const QRect& row, const Card& card, const QFontMetrics& metrics) {
    if (card.button.isEmpty()) return {};
    const int width = metrics.horizontalAdvance(card.button) + 22;
    return {row.right() - sideMargin - width, row.top() + topMargin, width, metrics.height() + 8};
}

/// Gives the height of the text, and draws it if there is a painter. A long name breaks anywhere.
int wrapText(const QString& text, const QFont& font, const QRect& box, QPainter* painter) {
    if (text.isEmpty()) return 0;
    QTextOption option;
    option.setWrapMode(QTextOption::WrapAtWordBoundaryOrAnywhere);
    QTextLayout layout(text.left(600), font);
    layout.setTextOption(option);
    layout.beginLayout();
    double height = 0;
    for (QTextLine line = layout.createLine(); line.isValid(); line = layout.createLine()) {
        line.setLineWidth(box.width());
        line.setPosition({0, height});
        height += line.height() + 1;
    }
    layout.endLayout();
    if (painter) layout.draw(painter, box.topLeft());
    return qCeil(height);
}

}  // namespace

class CardList::Delegate final : public QStyledItemDelegate {
public:
    explicit Delegate(CardList& list) : QStyledItemDelegate(&list), m_list(list) {}

    QSize sizeHint(const QStyleOptionViewItem&, const QModelIndex& index) const override {
        const QRect row(0, 0, m_list.viewport()->width(), 0);
        return {1, layOut(m_list.m_cards[index.row()], row, nullptr) + 2 * topMargin};
    }
    void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override {
        const Colors colors = themeColors();
        const Card& card = m_list.m_cards[index.row()];
        painter->save();
        if (option.state & (QStyle::State_Selected | QStyle::State_MouseOver)) {
            painter->fillRect(option.rect, option.state & QStyle::State_Selected ? colors.selection : colors.hover);
        }
        painter->fillRect(option.rect.left(), option.rect.bottom(), option.rect.width(), 1, colors.hover);
        layOut(card, option.rect, painter);
        if (const QRect button = buttonIn(option.rect, card, option.fontMetrics); button.isValid()) {
            painter->setRenderHint(QPainter::Antialiasing);
            painter->setPen(colors.outline);
            painter->setBrush(colors.surface);
            painter->drawRoundedRect(QRectF(button).adjusted(0.5, 0.5, -0.5, -0.5), 5, 5);
            painter->setPen(colors.accent);
            painter->drawText(button, Qt::AlignCenter, card.button);
        }
        painter->restore();
    }

private:
    int layOut(const Card& card, const QRect& row, QPainter* painter) const {
        const QRect button = buttonIn(row, card, m_list.fontMetrics());
        QRect box = row.adjusted(sideMargin, topMargin, -sideMargin - (button.isValid() ? button.width() + 8 : 0), 0);
        if (painter) painter->setPen(themeColors().text);
        const int titleHeight = wrapText(card.title, m_list.font(), box, painter);
        box.translate(0, titleHeight);
        if (painter) painter->setPen(themeColors().muted);
        return std::max(titleHeight + wrapText(card.detail, m_list.font(), box, painter), button.height());
    }

    const CardList& m_list;
};

CardList::CardList(const QString& name) {
    setAccessibleName(name);
    setItemDelegate(new Delegate(*this));
    setWordWrap(true);
    setResizeMode(Adjust);
    setVerticalScrollMode(ScrollPerPixel);
    setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
}

void CardList::setCards(std::vector<Card> cards, size_t total) {
    clear();
    m_cards = std::move(cards);
    if (total > m_cards.size()) m_cards.push_back({{}, QString("and %1 more").arg(total - m_cards.size())});
    for (const Card& card : m_cards) addItem((card.title + '\n' + card.detail).trimmed());
}

QRect CardList::buttonRect(int row) const { return buttonIn(visualItemRect(item(row)), m_cards[row], fontMetrics()); }

void CardList::call(int row, std::function<void()> Card::* action) {
    // A copy, since the action may replace the cards.
    if (const auto copy = row < 0 ? nullptr : m_cards[row].*action) copy();
}

void CardList::keyPressEvent(QKeyEvent* event) {
    if (event->key() == Qt::Key_Return || event->key() == Qt::Key_Enter) return call(currentRow(), &Card::onButton);
    const int before = currentRow();
    QListWidget::keyPressEvent(event);
    if (currentRow() != before || event->key() == Qt::Key_Space) call(currentRow(), &Card::onChosen);
}

void CardList::mouseReleaseEvent(QMouseEvent* event) {
    QListWidget::mouseReleaseEvent(event);
    const int row = indexAt(event->pos()).row();
    if (row < 0 || event->button() != Qt::LeftButton) return;
    call(row, buttonRect(row).contains(event->pos()) ? &Card::onButton : &Card::onChosen);
}

}  // namespace kerf
