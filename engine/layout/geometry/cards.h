#pragma once

#include <span>
#include <string>

#include "engine/layout/geometry/picture.h"

/// What cards say, and how large that makes them. Their rects come back at the origin.
namespace kerf::layout {

constexpr double headerHeight = 26;
constexpr double rowHeight = 15;
constexpr double rowMargin = 3;
constexpr double cardPadding = 9;
/// A fold's header starts with a plus sign.
constexpr double foldSignWidth = 14;
constexpr double labelHeight = 14;
constexpr double labelPadding = 4;

Card opCard(const ShownNet& net, NodeId node, bool withName);
Card foldCard(const ShownNet& net, const Outline& outline, int fold, std::span<const int> nodes);
Card valueCard(Card::Role role, ValueId value, std::string_view title);
Card connectorCard(const ShownNet& net, Card::Role role, int host, std::vector<ValueId> values);

Rect rowRect(const Card& card, int row);

/// "1×64×56×56" for float32, and otherwise "int64[1×128]".
std::string shapeLabel(const TensorType& type);
/// What the value's edges say: its shape, or "?" where inference did not find one.
std::string wireLabel(const ShownNet& net, ValueId value);

}  // namespace kerf::layout
