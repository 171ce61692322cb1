#pragma once

#include <optional>

#include "engine/ir/ops/movement.h"

namespace kerf::onednn {

/// The dense layouts that kernels write. Images stay channels-last from one convolution to the next: that is what
/// oneDNN's fastest kernels take, and unlike its blocked layouts it can be sliced, joined and transposed as a view.
enum class Form { Plain, ChannelsLast };

/// Where each element of a tensor lies. Transposing, slicing and broadcasting change only this.
struct Layout {
    Ints dims;
    Ints strides;  ///< In elements.

    static Layout of(Form form, const Ints& dims);
    bool is(Form form) const;
    /// The form that it is, or that is cheapest to copy it into.
    Form nearestForm() const;

    /// The same elements under other dims, where no copy is needed for that.
    std::optional<Layout> reshaped(const Ints& newDims) const;
    Layout withLastAxesSwapped() const;
    /// Reads the elements, broadcast to `targetDims`, in the order in which `form` stores those.
    StridedView viewFor(Form form, const Ints& targetDims) const;
};

/// Numbers that go with the axes, in the order in which a form stores those.
Ints inStoredOrder(Form form, Ints values);
int storedAxis(Form form, int axis, int rank);

}  // namespace kerf::onednn
