#pragma once

#include <QWidget>

#include "widgets/document/document.h"

class QCheckBox;
class QFormLayout;
class QLabel;
class QLineEdit;
class QSpinBox;

namespace kerf {

/// The five fields of an AOTConfig, and the lists that go with them. An edit recuts at once.
class ConfigForm : public QWidget {
public:
    explicit ConfigForm(Document& document);

    void refresh(Document::Changes changes);

private:
    using ApplyText = void (*)(Plan&, const std::string&);
    QLineEdit* addText(QLineEdit* edit, ApplyText apply);
    QSpinBox* addNumber(const QString& name, const QString& toolTip, void (*apply)(Plan&, int));

    Document& m_document;
    bool m_wasEditing = false;
    QFormLayout* m_form;
    QLineEdit* m_blockedOps;
    QLabel* m_warning;
    QLineEdit* m_blockedPositions;
    QSpinBox* m_minOps;
    QSpinBox* m_maxBatch;
    QSpinBox* m_maxSequence;
    QCheckBox* m_broadcast;
    QLineEdit* m_broadcastInputs;
};

/// Each asks for a file.
void loadConfigInto(Document& document, QWidget* parent);
void saveConfigOf(Document& document, QWidget* parent);

}  // namespace kerf
