#include "widgets/common/controls.h"

#include <QComboBox>
#include <QCompleter>
#include <QDialog>
#include <QDialogButtonBox>
#include <QFormLayout>
#include <QKeyEvent>
#include <QLabel>
#include <QLineEdit>
#include <QPushButton>
#include <QScrollArea>
#include <QSpinBox>
#include <QSplitter>
#include <QStyle>
#include <QStyledItemDelegate>
#include <QToolButton>

#include "widgets/common/jobs.h"
#include "widgets/common/theme.h"

namespace kerf {
namespace {

/// Leaves Undo and Redo to the window, unless the field holds typing that has not been applied.
class UndoPasser final : public QObject {
public:
    UndoPasser(QWidget* field, const QLineEdit* text) : QObject(field), m_text(text) {
        field->installEventFilter(this);
    }

    bool eventFilter(QObject*, QEvent* event) override {
        if (event->type() != QEvent::ShortcutOverride || m_text->isModified()) return false;
        const auto* key = static_cast<QKeyEvent*>(event);
        return key->matches(QKeySequence::Undo) || key->matches(QKeySequence::Redo);
    }

private:
    const QLineEdit* m_text;
};

/// Completes the last name in a list separated by commas.
class ListCompleter final : public QCompleter {
public:
    ListCompleter(const QStringList& names, QLineEdit* edit) : QCompleter(names, edit), m_edit(edit) {}

    QStringList splitPath(const QString& path) const override { return {path.section(',', -1).trimmed()}; }
    QString pathFromIndex(const QModelIndex& index) const override {
        const QString text = m_edit->text();
        return text.left(text.lastIndexOf(',') + 1) + index.data().toString();
    }

private:
    const QLineEdit* m_edit;
};

}  // namespace

void setRole(QWidget* widget, const char* role) {
    widget->setProperty("role", role);
    widget->setAttribute(Qt::WA_StyledBackground);
    if (!widget->testAttribute(Qt::WA_WState_Polished)) return;
    widget->style()->unpolish(widget);
    widget->style()->polish(widget);
}

QLabel* makeLabel(const QString& text, const char* role) {
    auto* label = new QLabel;
    label->setTextFormat(Qt::PlainText);
    label->setText(text);
    label->setWordWrap(true);
    setRole(label, role);
    return label;
}

QLabel* makeHeading(const QString& text) { return makeLabel(text.toUpper(), "heading"); }

QPushButton* makeButton(const QString& text, const QString& toolTip, std::function<void()> onClick, const char* role) {
    auto* button = new QPushButton(text);
    button->setAccessibleName(QString(text).remove(u'…'));
    button->setToolTip(toolTip);
    button->setAutoDefault(false);
    setRole(button, role);
    QObject::connect(button, &QPushButton::clicked, button, std::move(onClick));
    return button;
}

QToolButton* makeIconButton(const QString& icon, const QString& name, std::function<void()> onClick) {
    auto* button = new QToolButton;
    button->setIcon(themedIcon(icon, &Colors::muted));
    button->setAccessibleName(name);
    button->setToolTip(name);
    QObject::connect(button, &QToolButton::clicked, button, std::move(onClick));
    return button;
}

QLineEdit* makeLineEdit(const QString& name, const QString& placeholder, const QString& toolTip) {
    auto* edit = new QLineEdit;
    edit->setAccessibleName(name);
    edit->setPlaceholderText(placeholder);
    edit->setToolTip(toolTip);
    edit->setMaxLength(INT_MAX);
    new UndoPasser(edit, edit);
    return edit;
}

QComboBox* makeComboBox(const QString& name, const QStringList& items) {
    auto* box = new QComboBox;
    box->setAccessibleName(name);
    box->setToolTip(name);
    box->setItemDelegate(new QStyledItemDelegate(box));  // The default one ignores the style sheet.
    box->setMaxVisibleItems(20);
    box->addItems(items);
    return box;
}

QSpinBox* makeSpinBox(const QString& name, int lowest, int highest, const QString& lowestText) {
    auto* box = new QSpinBox;
    box->setAccessibleName(name);
    box->setToolTip(name);
    box->setRange(lowest, highest);
    box->setSpecialValueText(lowestText);
    box->setKeyboardTracking(false);
    auto* text = box->findChild<QLineEdit*>();
    QObject::connect(box, &QSpinBox::editingFinished, text, [text] { text->setModified(false); });
    new UndoPasser(box, text);
    return box;
}

void onCommit(QLineEdit* edit, std::function<void(const std::string&)> apply) {
    QObject::connect(edit, &QLineEdit::editingFinished, edit, [edit, apply = std::move(apply)] {
        edit->setModified(false);
        apply(edit->text().trimmed().toStdString());
    });
}

void showText(QLineEdit* edit, const QString& text) {
    if (edit->hasFocus() && edit->isModified()) return;
    edit->setText(text);
    if (edit->property("role") == "invalid") setRole(edit, "");
}

void setSuggestions(QLineEdit* edit, const QStringList& names, bool isList) {
    delete edit->completer();
    QCompleter* completer = isList ? new ListCompleter(names, edit) : new QCompleter(names, edit);
    completer->setCaseSensitivity(Qt::CaseInsensitive);
    if (!isList) completer->setFilterMode(Qt::MatchContains);
    edit->setCompleter(completer);
}

QBoxLayout* makeColumn(QWidget* owner, int margin, int spacing) {
    auto* column = new QVBoxLayout(owner);
    column->setContentsMargins(margin, margin, margin, margin);
    column->setSpacing(spacing);
    return column;
}

QBoxLayout* makeRow(std::initializer_list<QWidget*> widgets) {
    auto* row = new QHBoxLayout;
    row->setSpacing(6);
    for (QWidget* widget : widgets) {
        if (widget) {
            row->addWidget(widget);
        } else {
            row->addStretch(1);
        }
    }
    return row;
}

QWidget* makeStrip(std::initializer_list<QWidget*> widgets) {
    auto* strip = new QWidget;
    setRole(strip, "strip");
    strip->setLayout(makeRow(widgets));
    strip->layout()->setContentsMargins(8, 7, 8, 8);
    strip->setSizePolicy(QSizePolicy::Preferred, QSizePolicy::Maximum);
    return strip;
}

QFormLayout* makeForm() {
    auto* form = new QFormLayout;
    form->setHorizontalSpacing(10);
    form->setVerticalSpacing(6);
    form->setFieldGrowthPolicy(QFormLayout::AllNonFixedFieldsGrow);
    form->setLabelAlignment(Qt::AlignLeft | Qt::AlignVCenter);
    return form;
}

void addField(QFormLayout* form, QWidget* field) {
    QLabel* label = makeLabel(field->accessibleName());
    label->setWordWrap(false);
    label->setToolTip(field->toolTip());
    form->addRow(label, field);
}

QBoxLayout* makeFields(std::initializer_list<QWidget*> fields) {
    QFormLayout* form = makeForm();
    for (QWidget* field : fields) addField(form, field);
    QBoxLayout* column = makeColumn();
    column->addLayout(form);
    return column;
}

QWidget* makeSplit(Qt::Orientation orientation, QWidget* first, int firstShare, QWidget* second, int secondShare) {
    auto* splitter = new QSplitter(orientation);
    splitter->setHandleWidth(1);
    splitter->addWidget(first);
    splitter->addWidget(second);
    splitter->setSizes({1000 * firstShare, 1000 * secondShare});
    return splitter;
}

QWidget* makeScrollable(QWidget* content) {
    setRole(content, "surface");
    auto* area = new QScrollArea;
    area->setWidget(content);
    area->setWidgetResizable(true);
    area->setFocusPolicy(Qt::NoFocus);
    return area;
}

QDialog* openDialog(QWidget* parent, const QString& title, const QString& explanation, QBoxLayout* content,
                    const QString& button, std::function<void()> accept) {
    auto* dialog = new QDialog(parent);
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    dialog->setWindowTitle(title);
    dialog->setAccessibleName(title);
    QLabel* introduction = makeLabel(explanation, "muted");
    introduction->setMinimumWidth(380);
    QLabel* error = makeLabel({}, "error");
    error->setAccessibleName("Dialog error");
    error->hide();
    auto* buttons = new QDialogButtonBox(QDialogButtonBox::Cancel);
    QPushButton* confirm = buttons->addButton(button, QDialogButtonBox::AcceptRole);
    confirm->setAccessibleName(button);

    QBoxLayout* column = makeColumn(dialog, 18, 12);
    column->addWidget(introduction);
    column->addLayout(content, 1);
    column->addWidget(error);
    column->addWidget(buttons);
    confirm->setDefault(true);

    QObject::connect(buttons, &QDialogButtonBox::rejected, dialog, &QDialog::reject);
    QObject::connect(buttons, &QDialogButtonBox::accepted, dialog, [dialog, error, accept = std::move(accept)] {
        error->setText(failureOf(accept));
        if (error->text().isEmpty()) {
            dialog->accept();
        } else {
            error->show();
        }
    });
    dialog->open();
    return dialog;
}

}  // namespace kerf
