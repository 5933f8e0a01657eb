#pragma once

#include <cassert>
#include <map>
#include <span>
#include <string>
#include <vector>

#include <tractate/base/schema/schema.hpp>
#include <tractate/base/vtree.hpp>
#include <tractate/tensor/model/enum_names.hpp>

namespace tractate::tensor {

using LayerId = std::uint32_t;

/// The parametric family of the functions that an input layer computes.
enum class Family : std::uint8_t {
  categorical,  ///< A non-negative value for each state.
  embedding,    ///< A real or complex value for each state, in a squared circuit.
  binomial,     ///< C(n, x) a^(n-x) b^x for positive a and b, where n is the highest state.
  gaussian,     ///< A normal density.
  spline,       ///< A linear combination of quadratic B-splines, each with integral 1.
};

template <>
struct EnumNames<Family> {
  static constexpr std::array<std::string_view, 5> all{"categorical", "embedding", "binomial",
                                                       "gaussian", "spline"};
};

/// The domain of a variable and the family of its input layers.
struct Input {
  static constexpr std::uint32_t max_state_count = 32'767;
  static constexpr std::uint32_t max_interval_count = 256;

  Family family = Family::categorical;
  /// The number of states, or the number of intervals of a spline.
  std::uint32_t size = 2;
  /// A spline is zero outside [start, start + size * step).
  double start = 0;
  double step = 1;

  [[nodiscard]] bool is_real() const {
    return family == Family::gaussian || family == Family::spline;
  }
  /// Returns whether the weights are a lookup table with one row for each state.
  [[nodiscard]] bool is_table() const {
    return family == Family::categorical || family == Family::embedding;
  }
  /// Returns the number of rows in an input layer's weight matrix.
  [[nodiscard]] std::uint32_t weight_row_count() const {
    return is_table() ? size : family == Family::spline ? size + 2 : 2;
  }
  friend bool operator==(const Input&, const Input&) = default;
};

/// The variables of a model.
struct Signature {
  NameTable names{};
  std::vector<Input> inputs{};
  /// The height, width and optionally channel count, or empty if the variables are not an image.
  std::vector<std::size_t> shape{};
  /// The state labels of each discrete variable whose labels are not 0, 1, 2, ...
  std::map<Variable, std::shared_ptr<const StateLabels>> labels{};

  [[nodiscard]] Variable size() const { return names.size(); }
  /// Returns the schema for matching tables to these variables.
  [[nodiscard]] Schema to_schema() const;
  /// Throws an InputError if an input exceeds its limits, or if the number of names, labels or
  /// pixels is inconsistent with `inputs`.
  void check() const;
  /// Returns a signature whose variables are named x0, x1, ...
  [[nodiscard]] static Signature with_default_names(std::vector<Input> inputs);
};

/// Returns the offset of each variable's first state in the concatenation of all states, followed
/// by the total number of states. A real variable has no states.
[[nodiscard]] std::vector<std::size_t> compute_state_offsets(const Signature& signature);

/// The function from the children's row vectors of units, a and b, to a layer's own.
enum class Operation : std::uint8_t {
  input,     ///< Functions of one variable.
  sum,       ///< a W
  hadamard,  ///< a ⊙ b
  tucker,    ///< (a ⊗ b) W, where row i * units(b) + j of W multiplies a[i] b[j].
  mixing,    ///< The sum of child[n] ⊙ W[n].
};

template <>
struct EnumNames<Operation> {
  static constexpr std::array<std::string_view, 5> all{"input", "sum", "hadamard", "tucker",
                                                       "mixing"};
};

/// A node of a `Structure`.
struct Layer {
  Operation operation = Operation::input;
  std::vector<LayerId> children{};
  Variable variable = no_id;  ///< The variable of an input layer.
  /// An earlier sum layer whose weights this one uses, or `no_id`.
  LayerId tied_to = no_id;

  [[nodiscard]] bool has_weights() const { return operation != Operation::hadamard; }
  [[nodiscard]] bool owns_weights() const { return has_weights() && tied_to == no_id; }
};

/// A smooth, decomposable DAG of layers, without unit counts or weights. Children precede their
/// parents, and the root is last.
class Structure {
 public:
  static constexpr std::size_t max_layer_count = 1U << 22;

  /// Throws an InputError that names a layer unless `layers` form such a DAG on all variables of
  /// `signature`.
  Structure(Signature signature, std::vector<Layer> layers);

  [[nodiscard]] const Signature& signature() const { return signature_; }
  [[nodiscard]] LayerId size() const { return static_cast<LayerId>(layers_.size()); }
  [[nodiscard]] LayerId root() const { return size() - 1; }
  [[nodiscard]] const Layer& operator[](LayerId layer) const { return layers_[layer]; }
  /// Returns the variable description of `layer`, which must be an input layer.
  [[nodiscard]] const Input& input(LayerId layer) const {
    assert(layers_[layer].operation == Operation::input);
    return signature_.inputs[layers_[layer].variable];
  }

  /// Returns the index of the scope of `layer`. Regions are numbered in order of first appearance.
  [[nodiscard]] std::uint32_t region(LayerId layer) const { return regions_[layer]; }
  /// Returns the first layer of each region, which is an input or a product layer.
  [[nodiscard]] std::span<const LayerId> first_layers() const { return first_layers_; }
  /// Returns the first layer that is a mixing layer or has several parents, or `no_id` if the graph
  /// is a tree.
  [[nodiscard]] LayerId first_fork() const { return first_fork_; }

 private:
  void check_layer(LayerId id) const;
  void find_regions();

  Signature signature_;
  std::vector<Layer> layers_;
  std::vector<std::uint32_t> regions_;
  std::vector<LayerId> first_layers_;
  LayerId first_fork_ = no_id;
};

/// Throws an InputError with a message of the form "layer 7: cause".
[[noreturn]] void fail_at_layer(LayerId layer, std::string_view cause);

}  // namespace tractate::tensor
