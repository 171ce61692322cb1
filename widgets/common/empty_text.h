#pragma once

#include <QPainter>

#include "widgets/common/theme.h"

namespace kerf {

/// An item view that has something to say while it has no rows.
template <class View>
class WithEmptyText : public View {
public:
    void setEmptyText(const QString& text) {
        this->setAccessibleDescription(text);
        this->viewport()->update();
    }

protected:
    void paintEvent(QPaintEvent* event) override {
        View::paintEvent(event);
        if (this->model()->rowCount() > 0) return;
        QPainter painter(this->viewport());
        painter.setPen(themeColors().muted);
        painter.drawText(this->viewport()->rect().adjusted(24, 8, -24, -8), Qt::AlignCenter | Qt::TextWordWrap,
                         this->accessibleDescription());
    }
};

}  // namespace kerf
