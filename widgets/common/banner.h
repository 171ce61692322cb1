#pragma once

#include <QFrame>

class QLabel;

namespace kerf {

/// A message across the top of the picture. It stays until it is closed or replaced, and blocks nothing.
class Banner : public QFrame {
public:
    explicit Banner(QWidget* parent = nullptr);

    void showError(const QString& message);
    void showNotice(const QString& message);

private:
    void present(const char* role, const QString& message);

    QLabel* m_text;
};

}  // namespace kerf
