#pragma once

#include <QWidget>

#include <functional>

#include "engine/base/files.h"

class QBoxLayout;

namespace kerf {

/// What the window shows while no net is open: a way to open one, the samples and the recent files.
class WelcomePage : public QWidget {
public:
    WelcomePage(std::function<void()> browse, std::function<void(const Path&)> open,
                const std::function<void(const char* file, const char* target)>& openSample);

    void listRecentFiles();

protected:
    void showEvent(QShowEvent* event) override;

private:
    std::function<void(const Path&)> m_open;
    QBoxLayout* m_recent;
};

/// Copies the built-in samples to the user's data folder, where the engine can read them, and gives that folder.
Path unpackSamples();

}  // namespace kerf
