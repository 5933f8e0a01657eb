// A DPP is a generating circuit (Zhang, Juba and Van den Broeck 2021).

#include <iostream>

#include <tractate/dpp/dpp.hpp>
#include <tractate/pgc/generating_circuit.hpp>
#include <tractate/pgc/queries.hpp>

int main() try {
  using namespace tractate;
  const auto l = dpp::ensemble(dpp::Kernel::of(NumberMatrix({{1, 2, 0}, {2, 6, 0}, {0, 0, 4}})));
  const auto circuit = pgc::generating(l->polynomial());

  const Evidence event(l->variables(), {{"x1", 1}, {"x2", 0}});
  const Evidence nothing(l->variables());
  std::cout << "by the determinant " << pgc::probability(*l, event, nothing).str() << '\n'
            << "by the circuit " << pgc::probability(*circuit, event, nothing).str() << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
