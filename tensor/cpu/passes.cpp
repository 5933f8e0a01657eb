#include <tractate/tensor/cpu/passes.hpp>

namespace tractate::tensor::cpu {

template class RowPass<float>;
template class RowPass<double>;
template class RowPass<WideFloat>;
template class GramPass<float>;
template class GramPass<double>;
template class GramPass<WideFloat>;
template class Passes<float>;
template class Passes<double>;
template class Passes<WideFloat>;

}  // namespace tractate::tensor::cpu
