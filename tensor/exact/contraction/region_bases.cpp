// The bases are found from the root down: each basis function of a region is split into products of
// functions of its children, which become the children's bases.

#include <tractate/tensor/exact/contraction/region_bases.hpp>

#include <unordered_map>

namespace tractate::tensor {
namespace {

using FunctionId = FunctionPool::Id;

/// Splits functions between the two sides of one partition at a time.
class FunctionSplitter {
 public:
  /// A coefficient times a monomial on each side.
  struct SplitTerm {
    Number coefficient;
    std::array<FunctionId, 2> sides;
  };

  explicit FunctionSplitter(FunctionPool& pool) : pool_(pool) {}

  /// Starts a partition. `get_side` returns 0 or 1 for each variable of the pool's graph.
  void start(std::function<unsigned(Variable)> get_side) {
    get_side_ = std::move(get_side);
    ++partition_count_;
    split_sums_.clear();
  }

  /// Returns terms whose sum is `monomial`, none of which are like terms.
  std::vector<SplitTerm> split(FunctionId monomial) {
    std::array<std::vector<FunctionId>, 2> atoms;
    std::vector<FunctionId> spanning_sums;
    for (const FunctionId atom : pool_.children(monomial)) {
      const unsigned sides = find_sides(atom);
      (sides == both_sides ? spanning_sums : atoms[sides / 2]).push_back(atom);
    }
    std::vector<SplitTerm> terms{
        {1, {pool_.make_monomial(std::move(atoms[0])), pool_.make_monomial(std::move(atoms[1]))}}};
    for (const FunctionId sum : spanning_sums) terms = multiply_terms(terms, split_sum(sum));
    return terms;
  }

 private:
  static constexpr unsigned both_sides = 3;

  struct CachedSides {
    std::uint32_t partition = 0;
    unsigned sides = 0;
  };

  /// Returns the set of the sides that `id` mentions, as bits.
  unsigned find_sides(FunctionId id) {
    if (id >= cached_sides_.size()) cached_sides_.resize(pool_.node_count());
    if (cached_sides_[id].partition == partition_count_) return cached_sides_[id].sides;
    unsigned sides =
        pool_.kind(id) == FunctionPool::Kind::leaf ? 1U << get_side_(pool_.variable(id)) : 0;
    for (const FunctionId child : pool_.children(id)) {
      if ((sides |= find_sides(child)) == both_sides) break;
    }
    cached_sides_[id] = {partition_count_, sides};
    return sides;
  }

  /// The terms on one side stay one sum, so that they share a basis function.
  const std::vector<SplitTerm>& split_sum(FunctionId sum) {
    if (const auto entry = split_sums_.find(sum); entry != split_sums_.end()) return entry->second;
    std::array<std::vector<FunctionPool::Term>, 2> partial_sums;
    std::vector<SplitTerm> terms;
    for (const auto [monomial, coefficient] :
         std::views::zip(pool_.children(sum), pool_.coefficients(sum))) {
      if (const unsigned sides = find_sides(monomial); sides != both_sides) {
        partial_sums[sides / 2].push_back({coefficient, monomial});
        continue;
      }
      for (SplitTerm& term : split(monomial))
        terms.emplace_back(std::move(term)).coefficient *= coefficient;
    }
    for (std::size_t side = 0; side < 2; ++side) {
      auto [coefficient, monomial] = pool_.make_sum(std::move(partial_sums[side]));
      terms.push_back({std::move(coefficient), {FunctionPool::one, FunctionPool::one}});
      terms.back().sides[side] = monomial;
    }
    return split_sums_[sum] = merge_like_terms(std::move(terms));
  }

  std::vector<SplitTerm> multiply_terms(const std::vector<SplitTerm>& a,
                                        const std::vector<SplitTerm>& b) {
    pool_.add_size(4 * a.size() * b.size());
    std::vector<SplitTerm> products;
    for (const SplitTerm& x : a) {
      for (const SplitTerm& y : b) {
        products.push_back(
            {x.coefficient * y.coefficient,
             {pool_.multiply(x.sides[0], y.sides[0]), pool_.multiply(x.sides[1], y.sides[1])}});
      }
    }
    return merge_like_terms(std::move(products));
  }

  static std::vector<SplitTerm> merge_like_terms(std::vector<SplitTerm> terms) {
    std::vector<SplitTerm> merged;
    IdMap indices;
    for (SplitTerm& term : terms) {
      const std::uint32_t index =
          indices.find_or_insert(pack_pair(term.sides[0], term.sides[1]), [&] {
            merged.push_back({0, term.sides});
            return static_cast<std::uint32_t>(merged.size() - 1);
          });
      merged[index].coefficient += term.coefficient;
    }
    std::erase_if(merged, [](const SplitTerm& term) { return term.coefficient.is_zero(); });
    return merged;
  }

  FunctionPool& pool_;
  std::function<unsigned(Variable)> get_side_;
  std::uint32_t partition_count_ = 0;
  std::vector<CachedSides> cached_sides_;
  std::unordered_map<FunctionId, std::vector<SplitTerm>> split_sums_;
};

class BasisFinder {
 public:
  BasisFinder(const Contraction& contraction, const Graph& graph)
      : contraction_(contraction),
        structure_(contraction.structure()),
        pool_(graph),
        splitter_(pool_),
        bases_(structure_.first_layers().size()),
        marks_(structure_.signature().size(), no_id) {
    for (Variable v = 0; v < graph.variables().size(); ++v)
      model_variables_.push_back(structure_.signature().names.find(graph.variables().name(v)));
  }

  RegionBases find_bases(std::span<const NodeId> functions, const Evidence& evidence) && {
    const std::uint32_t root = contraction_.steps().back().region;
    for (const auto& [coefficient, monomial] : pool_.import_nodes(functions, evidence))
      result_.outputs.emplace_back(coefficient, add_to_basis(root, monomial));
    std::vector<const ContractionStep*> products;
    for (const ContractionStep& step : contraction_.steps()) {
      if (step.kind == ContractionStep::Kind::product) products.push_back(&step);
    }
    std::ranges::stable_sort(products, std::greater(), [&](const ContractionStep* step) {
      return contraction_.get_region_size(step->region);
    });
    for (const ContractionStep* step : products) split_region(*step);

    result_.univariates.resize(structure_.signature().size());
    for (std::uint32_t region = 0; region < bases_.size(); ++region) {
      result_.sizes.push_back(bases_[region].size());
      const LayerId layer = structure_.first_layers()[region];
      if (!structure_[layer].children.empty() || is_constant(region)) continue;
      const Input& input = structure_.input(layer);
      for (const FunctionId function : bases_[region]) {
        result_.univariates[structure_[layer].variable].push_back(
            pool_.to_univariate(function, input.is_real() ? 0 : static_cast<State>(input.size)));
      }
    }
    return std::move(result_);
  }

 private:
  [[nodiscard]] bool is_constant(std::uint32_t region) const {
    return bases_[region].size() == 1 && bases_[region][0] == FunctionPool::one;
  }

  /// Returns the index of `monomial` in the basis of `region`, after adding it if it is absent.
  std::uint32_t add_to_basis(std::uint32_t region, FunctionId monomial) {
    return basis_indices_.find_or_insert(pack_pair(region, monomial), [&] {
      bases_[region].push_back(monomial);
      return static_cast<std::uint32_t>(bases_[region].size() - 1);
    });
  }

  /// Sets the mark of each variable of `region` to `region`.
  void mark_variables(std::uint32_t region) {
    for (std::vector pending{region}; !pending.empty();) {
      const Layer& layer = structure_[structure_.first_layers()[pending.back()]];
      pending.pop_back();
      if (layer.children.empty()) marks_[layer.variable] = region;
      for (const LayerId child : layer.children) pending.push_back(structure_.region(child));
    }
  }

  void split_region(const ContractionStep& product) {
    const std::array children{contraction_.steps()[product.children[0]].region,
                              contraction_.steps()[product.children[1]].region};
    const auto [entry, is_new] = result_.partitions.try_emplace({product.region, children[0]});
    if (!is_new) return;
    const unsigned smaller_side =
        contraction_.get_region_size(children[0]) <= contraction_.get_region_size(children[1]) ? 0
                                                                                               : 1;
    const std::uint32_t marked = children[smaller_side];
    if (!is_constant(product.region)) mark_variables(marked);
    splitter_.start([this, marked, smaller_side](Variable v) {
      return marks_[model_variables_[v]] == marked ? smaller_side : 1 - smaller_side;
    });
    auto& [terms, coefficients] = entry->second;
    for (std::uint32_t target = 0; target < bases_[product.region].size(); ++target) {
      auto split_terms = splitter_.split(bases_[product.region][target]);
      // A function whose terms have all cancelled still needs a row.
      if (split_terms.empty()) split_terms.push_back({0, {FunctionPool::one, FunctionPool::one}});
      for (auto& [coefficient, sides] : split_terms) {
        terms.push_back(
            {target, add_to_basis(children[0], sides[0]), add_to_basis(children[1], sides[1])});
        coefficients.push_back(std::move(coefficient));
      }
    }
    pool_.add_size(terms.size());
    if (std::ranges::all_of(coefficients, &Number::is_one)) coefficients = std::vector<Number>();
  }

  const Contraction& contraction_;
  const Structure& structure_;
  FunctionPool pool_;
  FunctionSplitter splitter_;
  /// The structure's index of each variable of the graph.
  std::vector<Variable> model_variables_;
  std::vector<std::vector<FunctionId>> bases_;
  IdMap basis_indices_;
  std::vector<std::uint32_t> marks_;
  RegionBases result_;
};

}  // namespace

RegionBases find_region_bases(const Contraction& contraction, const Graph& graph,
                              std::span<const NodeId> functions, const NamedState& evidence) {
  assert(!functions.empty());
  return BasisFinder(contraction, graph)
      .find_bases(functions, make_evidence(evidence, graph.variables()));
}

}  // namespace tractate::tensor
