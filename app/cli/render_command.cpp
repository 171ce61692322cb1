#include "app/cli/commands.h"
#include "app/cli/output.h"
#include "app/options/cut_options.h"
#include "engine/base/stopwatch.h"
#include "engine/base/text.h"
#include "engine/ir/files/nearby_models.h"
#include "engine/layout/drawing/picture_files.h"
#include "engine/layout/geometry/layout.h"
#include "engine/partition/placement/partitioner.h"

namespace kerf {
namespace {

/// The first choice is the default.
template <class T>
T choiceOf(const Arguments& arguments, const std::string& option,
           std::initializer_list<std::pair<std::string_view, T>> choices) {
    const std::string given = lowercase(trimmed(arguments.text(option, std::string(choices.begin()->first))));
    std::vector<std::string_view> names;
    for (const auto& [name, value] : choices) {
        if (name == given) return value;
        names.push_back(name);
    }
    throw UsageError(fmt::format("--{} takes one of {}, not \"{}\"", option, fmt::join(names, ", "), given));
}

int render(const Arguments& arguments) {
    const Path output = arguments.text("output");
    const std::string extension = lowercase(output.extension().string());
    if (extension != ".svg" && extension != ".dot") {
        throw UsageError(fmt::format("{}: the picture must be a .svg or .dot file", output.string()));
    }
    const auto theme = choiceOf<Theme>(arguments, "theme", {{"light", Theme::Light}, {"dark", Theme::Dark}});
    const auto direction =
        choiceOf<Direction>(arguments, "direction", {{"down", Direction::TopDown}, {"right", Direction::LeftToRight}});
    const auto colorBy = choiceOf<ColorBy>(arguments, "color",
                                           {{"kind", ColorBy::Kind},
                                            {"group", ColorBy::Group},
                                            {"device", ColorBy::Device},
                                            {"flops", ColorBy::Flops},
                                            {"memory", ColorBy::Memory},
                                            {"type", ColorBy::ElementType}});
    const auto collapse = choiceOf<Collapse>(arguments, "collapse",
                                             {{"none", Collapse::None},
                                              {"auto", Collapse::Automatic},
                                              {"scopes", Collapse::Scopes},
                                              {"groups", Collapse::Groups},
                                              {"blocks", Collapse::Blocks}});

    Stopwatch stopwatch;
    const auto [model, plan] = plannedNetFrom(arguments);
    const ShapesPtr shapes = inferShapes(model.graph, plan.shapes, plan.bounds(), arguments.progress());
    const bool showsCut = hasCutOptions(arguments) || collapse == Collapse::Groups || colorBy == ColorBy::Group ||
                          colorBy == ColorBy::Device;
    const std::unique_ptr<const Cut> cut = showsCut ? std::make_unique<Cut>(Partitioner(shapes).cut(plan)) : nullptr;
    const Milliseconds opening = stopwatch.lap();

    const auto net = std::make_shared<const layout::ShownNet>(model.graph, shapes);
    layout::PictureOptions options{.direction = direction, .names = arguments.has("names")};
    if (layout::startsCollapsed(*net, collapse)) {
        options.outline = std::make_shared<const layout::Outline>(layout::outlineOf(*net, collapse, cut.get()));
        options.open = layout::overviewOf(*options.outline);
    }
    layout::Graphviz graphviz;
    const layout::PicturePtr picture = layout::layOut(net, std::move(options), graphviz, arguments.progress());
    const Milliseconds layingOut = stopwatch.lap();

    const layout::PictureStyle style = layout::styleOf(*picture, {theme, colorBy, cut.get()});
    writeUnlessModel(output,
                     extension == ".svg" ? layout::svgOf(*picture, style) : layout::dotOf(*picture, style, cut.get()));

    if (arguments.has("json")) {
        printJson({{"path", output.string()},
                   {"ops", model.graph->nodes.size()},
                   {"cards", picture->cards.size()},
                   {"width", picture->bounds.width()},
                   {"height", picture->bounds.height()},
                   {"timings_ms",
                    {{"open", opening.count()}, {"layout", layingOut.count()}, {"write", stopwatch.lap().count()}}}});
    } else {
        fmt::print("Drew {} in {}\n", counted(int64_t(model.graph->nodes.size()), "op"), printable(output.string()));
    }
    return 0;
}

}  // namespace

Command renderCommand() {
    const Options own = {
        {"-o,--output", "FILE", "The picture: F.svg, or F.dot for Graphviz", true},
        {"--theme", "NAME", "light (default) or dark"},
        {"--direction", "WAY", "down (default) or right"},
        {"--color", "BY", "kind (default), group, device, flops, memory or type"},
        {"--collapse", "WHAT", "none (default), scopes, groups, blocks, or auto for the window's overview"},
        {"--names", "", "Put each op's name on its card"},
    };
    return {"render", "Draw a net, with its cut if cut options are given",
            modelOption() + own + netOptions() + cutOptions(), render};
}

}  // namespace kerf
