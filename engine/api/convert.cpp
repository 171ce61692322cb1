#include "engine/api/convert.h"

#include "engine/api/model_io.h"
#include "engine/api/save.h"
#include "engine/base/json.h"
#include "engine/base/parallel.h"

namespace kerf {

ConvertResult convertNet(const Model& model, const ConvertRequest& request, const Progress& progress) {
    const VerifyOptions& checks = request.checks;
    const ThreadLimit threads(checks.run.threads);
    const Dialect* target = conversionTargetOf(model, request.output);
    if (!target) return {saveModel(model, request.output, progress)};

    // Samples give shapes only where the net has none, so that they do not fix its batch.
    ShapeHints shapes = checks.shapes;
    if (!checks.samples.empty() && !declaresInputTypes(*model.graph)) shapes.merge(hintsFrom(checks.samples[0]));
    const Conversion conversion = target->find<Converter>()->convert(model, shapes, progress);
    const Verification verification = verifyNets(model, conversion.model, checks, progress);
    return {saveVerified(model, conversion.model, verification, request.output, request.isStrict, progress),
            conversion.notes, verification};
}

Json toJson(const ConvertResult& result) {
    Json json{{"output", result.saved.string()}};
    if (result.verification) json.update({{"notes", result.notes}, {"verification", toJson(*result.verification)}});
    return json;
}

}  // namespace kerf
