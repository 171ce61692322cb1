#pragma once

#include <QListWidget>

#include <functional>
#include <vector>

#include "widgets/common/empty_text.h"

namespace kerf {

struct Card {
    QString title;
    QString detail{};
    std::function<void()> onChosen{};
    QString button{};
    std::function<void()> onButton{};  ///< Enter calls it too.
};

/// A list of sentences that wrap, each with a button if it needs one.
class CardList : public WithEmptyText<QListWidget> {
public:
    /// Callers with more than this to say need make only the first ones.
    static constexpr size_t maxCards = 300;

    explicit CardList(const QString& name);

    /// `total`, where it is larger than the list, adds a line that says how many more there are.
    void setCards(std::vector<Card> cards, size_t total = 0);
    /// In the viewport.
    QRect buttonRect(int row) const;

protected:
    void keyPressEvent(QKeyEvent* event) override;
    void mouseReleaseEvent(QMouseEvent* event) override;

private:
    class Delegate;
    void call(int row, std::function<void()> Card::* action);

    std::vector<Card> m_cards;
};

}  // namespace kerf
