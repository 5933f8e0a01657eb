#pragma once

// Validation of the tables of Bayesian and Markov networks.

#include <tractate/circuits/formats/network_scanner.hpp>
#include <tractate/circuits/models/elimination.hpp>

namespace tractate {

/// Returns the number of joint states of `scope`. Throws an InputError if a variable repeats or the
/// number exceeds 2^24.
std::size_t count_table_entries(const Variables& variables, std::vector<Variable> scope);

/// Returns the sum of `row` if it differs from 1 by more than the rounding of its entries explains,
/// or by more than 0.02.
[[nodiscard]] std::optional<Rational> find_invalid_row_sum(std::span<const TableEntry> row);

/// Checks that the factors form a Bayesian network: the last variable of each scope is a child of
/// the others, each variable is the child in exactly one factor, and there is no directed cycle.
/// `lines` has each factor's line, for the InputError.
void check_network_structure(const NetworkScanner& scanner, const Variables& variables,
                             std::span<const LocalFactor> factors,
                             std::span<const std::size_t> lines);

}  // namespace tractate
