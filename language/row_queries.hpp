#pragma once

// Queries that are answered once for each row of a table of evidence.

#include <tractate/language/language.hpp>

namespace tractate {

/// Returns the RowNumbers of `expression`, which must be one call of prob, expect, moment,
/// variance, covariance or fairness_gap, optionally after statements. The observed values of a row
/// of `data` are added to the evidence of that call, and not to that of calls within it. Columns
/// are matched to the variables of its distribution. The other parameters are those of
/// `query_objects`.
[[nodiscard]] Answer query_rows(std::string_view expression, const NamedObjects& objects,
                                const Table& data, const QueryOptions& options = {},
                                QueryPlan* plan = nullptr, const Substitution& numbers = {});

/// Returns what `query_rows` returns for the text of `call`.
[[nodiscard]] Answer evaluate_call_on_rows(const FunctionCall& call, const Table& data,
                                           const QueryOptions& options = {},
                                           QueryPlan* plan = nullptr);

}  // namespace tractate
