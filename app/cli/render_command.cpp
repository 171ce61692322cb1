#include "app/cli/commands.h"
#include "app/cli/output.h"
#include "app/options/cut_options.h"
#include "engine/api/lookup.h"
#include "engine/api/render.h"
#include "engine/base/text.h"

namespace kerf {
namespace {

RenderRequest requestFrom(const Arguments& arguments) {
    constexpr ColorBy colors[] = {ColorBy::Kind,   ColorBy::Group,       ColorBy::Device, ColorBy::Flops,
                                  ColorBy::Memory, ColorBy::ElementType, ColorBy::Time};
    constexpr Collapse collapses[] = {Collapse::None, Collapse::Automatic, Collapse::Scopes, Collapse::Groups,
                                      Collapse::Blocks};
    return {
        .output = arguments.text("output"),
        .theme = arguments.choice("theme", {"light", "dark"}) == 0 ? Theme::Light : Theme::Dark,
        .direction =
            arguments.choice("direction", {"down", "right"}) == 0 ? Direction::TopDown : Direction::LeftToRight,
        .colorBy = colors[arguments.choice("color", {"kind", "group", "device", "flops", "memory", "type", "time"})],
        .collapse = collapses[arguments.choice("collapse", {"none", "auto", "scopes", "groups", "blocks"})],
        .names = arguments.has("names"),
        .profile = arguments.text("profile")};
}

int render(const Arguments& arguments) {
    RenderRequest request = requestFrom(arguments);
    const bool showsGroups =
        request.collapse == Collapse::Groups || request.colorBy == ColorBy::Group || request.colorBy == ColorBy::Device;
    if (request.colorBy == ColorBy::Time && request.profile.empty()) throw UsageError("--color time needs --profile");
    if (request.colorBy != ColorBy::Time && (!showsGroups || hasCutOptions(arguments)))
        arguments.refuse({"profile"}, "without --color time, or --color device in place of cut options");

    const Stopwatch watch;
    OpenOptions options = openOptionsFrom(arguments);
    options.cuts = hasCutOptions(arguments) || (showsGroups && request.profile.empty());
    const SnapshotPtr snapshot = openFrom(arguments, options);
    const Milliseconds opening = watch.elapsed();
    if (arguments.has("ops")) request.only = selectOps(snapshot->graph(), arguments.text("ops"));
    const Rendering rendering = renderNet(*snapshot, request, arguments.progress());
    const auto json = [&] {
        Json report = toJson(rendering);
        report["timings_ms"]["open"] = opening.count();
        return report;
    };
    return printResult(arguments, json, [&] {
        const size_t drawn = request.only.empty() ? snapshot->graph().nodes.size() : request.only.size();
        fmt::print("Drew {} in {}\n", counted(int64_t(drawn), "op"), printable(request.output.string()));
    });
}

}  // namespace

Command renderCommand() {
    const Options own = {
        {"-o,--output", "FILE", "The picture: F.svg, or F.dot for Graphviz", true},
        {"--theme", "NAME", "light (default) or dark"},
        {"--direction", "WAY", "down (default) or right"},
        {"--color", "BY", "kind (default), group, device, flops, memory, type or time"},
        {"--profile", "FILE", "A profile, for --color time, or for --color device to show where it ran each op"},
        {"--ops", "OPS", "Draw only these: positions (0-3,5), a name scope, or FROM..TO tensors"},
        {"--collapse", "WHAT", "none (default), scopes, groups, blocks, or auto for the window's overview"},
        {"--names", "", "Put each op's name on its card"},
    };
    return {"render", "Draw a net, with its cut if cut options are given",
            modelOption() + own + netOptions() + cutOptions(), render};
}

}  // namespace kerf
