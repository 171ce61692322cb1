#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "engine/ir/graph/tensor.h"

namespace kerf {

using Types = std::vector<TensorType>;
using TypeSpan = std::span<const TensorType>;
using Inputs = std::span<const Tensor>;
/// Allocated by the caller with the inferred types; a kernel writes every element.
using Outputs = std::span<const Tensor>;
/// The elements of a small integer tensor, as expressions.
using Contents = std::vector<Dim>;

struct OpTraits {
    /// Only moves the elements of this many leading inputs (-1: all), so symbolic contents can pass through its kernel.
    int movesInputs = 0;
    /// Draws random numbers. Kerf seeds them, but other runtimes do not, so an optimizer must leave it alone.
    bool random = false;
    /// Has effects, or reads state, beyond its inputs. It runs once each run, and in order.
    bool stateful = false;
};

/// A canonical op. It wraps any struct that has:
///   static constexpr std::string_view name;
///   TensorType or Types infer(TypeSpan inputs [, Symbols&]) const;     throws an Error that gives both sides
///   void run(Inputs, Outputs) const;       the reference kernel, or
///   Tensors evaluate(Inputs) const;        the same, for an op whose output shapes depend on data
/// and, where they apply:
///   static constexpr OpTraits traits;
///   Dim flops(TypeSpan inputs, TypeSpan outputs) const;
///   std::optional<Contents> contents(TypeSpan inputs, std::span<const Contents>) const;
class Op {
public:
    Op() = default;
    template <class T>
        requires requires { T::name; }
    Op(T op) : m_self(std::make_shared<const Holder<T>>(std::move(op))) {}

    std::string_view name() const { return m_self->name(); }
    /// Its parameters if it is a T, and otherwise null.
    template <class T>
    const T* as() const {
        return name() == T::name ? &static_cast<const Holder<T>&>(*m_self).op : nullptr;
    }
    template <class T>
    bool is() const {
        return name() == T::name;
    }
    OpTraits traits() const { return m_self->traits(); }
    /// Its output shapes depend on data, so it has evaluate() and no run().
    bool isDynamic() const { return m_self->isDynamic(); }

    Types infer(TypeSpan inputs, Symbols& symbols) const { return m_self->infer(inputs, symbols); }
    Dim flops(TypeSpan inputs, TypeSpan outputs) const { return m_self->flops(inputs, outputs); }
    std::optional<Contents> contents(TypeSpan inputs, std::span<const Contents> values) const {
        return m_self->contents(inputs, values);
    }
    /// Not for dynamic ops. Does nothing where every output is empty, so kernels need not handle that.
    void run(Inputs inputs, Outputs outputs) const;
    /// Works for every op: checks the inputs, allocates the outputs and runs.
    Tensors evaluate(Inputs inputs) const;

private:
    struct Interface {
        virtual ~Interface() = default;
        virtual std::string_view name() const = 0;
        virtual bool isDynamic() const = 0;
        virtual OpTraits traits() const = 0;
        virtual Types infer(TypeSpan, Symbols&) const = 0;
        virtual Dim flops(TypeSpan, TypeSpan) const = 0;
        virtual std::optional<Contents> contents(TypeSpan, std::span<const Contents>) const = 0;
        virtual void run(Inputs, Outputs) const = 0;
        virtual Tensors evaluate(Inputs) const = 0;
    };

    template <class T>
    struct Holder final : Interface {
        static constexpr bool dynamic = requires { &T::evaluate; };
        T op;

        explicit Holder(T value) : op(std::move(value)) {}
        std::string_view name() const override { return T::name; }
        bool isDynamic() const override { return dynamic; }
        OpTraits traits() const override {
            if constexpr (requires { T::traits; }) return T::traits;
            return {};
        }
        Types infer(TypeSpan inputs, Symbols& symbols) const override {
            if constexpr (requires { op.infer(inputs, symbols); }) {
                return listOf(op.infer(inputs, symbols));
            } else {
                return listOf(op.infer(inputs));
            }
        }
        Dim flops(TypeSpan inputs, TypeSpan outputs) const override {
            if constexpr (requires { &T::flops; }) return op.flops(inputs, outputs);
            return 0;
        }
        std::optional<Contents> contents(TypeSpan inputs, std::span<const Contents> values) const override {
            if constexpr (requires { &T::contents; }) return op.contents(inputs, values);
            return std::nullopt;
        }
        void run(Inputs inputs, Outputs outputs) const override {
            if constexpr (!dynamic) op.run(inputs, outputs);
        }
        Tensors evaluate(Inputs inputs) const override {
            if constexpr (dynamic) return op.evaluate(inputs);
            return {};
        }
    };

    static Types listOf(TensorType type);
    static Types listOf(Types types) { return types; }

    std::shared_ptr<const Interface> m_self;
};

}  // namespace kerf
