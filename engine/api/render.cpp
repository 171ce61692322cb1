#include "engine/api/render.h"

#include "engine/api/profile.h"
#include "engine/api/profile_io.h"
#include "engine/base/json.h"
#include "engine/base/text.h"
#include "engine/ir/files/nearby_models.h"
#include "engine/layout/drawing/picture_files.h"
#include "engine/layout/geometry/layout.h"

namespace kerf {

Rendering renderNet(const Snapshot& snapshot, const RenderRequest& request, const Progress& progress) {
    const std::string extension = lowercase(request.output.extension().string());
    if (extension != ".svg" && extension != ".dot")
        throw UsageError(fmt::format("{}: the picture must be a .svg or .dot file", request.output.string()));
    std::shared_ptr<const Cut> cut = snapshot.cut;
    std::vector<double> times;
    if (!request.profile.empty()) {
        const Profile profile = loadProfile(request.profile, snapshot.model.graph, snapshot.plan.shapes);
        for (const OpTime& op : profile.ops) times.push_back(op.time.count());
        if (!cut) cut = std::make_shared<const Cut>(cutByDevice(profile));
    }

    Stopwatch watch;
    const auto net = std::make_shared<const layout::ShownNet>(snapshot.model.graph, snapshot.partitioner.shapes());
    layout::PictureOptions options{.direction = request.direction, .names = request.names, .only = request.only};
    if (layout::startsCollapsed(*net, request.collapse)) {
        options.outline = std::make_shared<const layout::Outline>(layout::outlineOf(*net, request.collapse, cut.get()));
        options.open = layout::overviewOf(*options.outline);
    }
    layout::Graphviz graphviz;
    const layout::PicturePtr picture = layout::layOut(net, std::move(options), graphviz, progress);
    const Milliseconds layingOut = watch.lap();

    const layout::PictureStyle style = layout::styleOf(*picture, {request.theme, request.colorBy, cut.get(), times});
    writeUnlessModel(request.output,
                     extension == ".svg" ? layout::svgOf(*picture, style) : layout::dotOf(*picture, style, cut.get()));
    return {request.output, picture, layingOut, watch.lap()};
}

Json toJson(const Rendering& rendering) {
    const layout::Picture& picture = *rendering.picture;
    return {{"path", rendering.path.string()},
            {"ops", picture.net->graph().nodes.size()},
            {"cards", picture.cards.size()},
            {"width", picture.bounds.width()},
            {"height", picture.bounds.height()},
            {"timings_ms", {{"layout", rendering.layingOut.count()}, {"write", rendering.writing.count()}}}};
}

}  // namespace kerf
