"""Trained layered circuits, and lossless compression with them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core, _labels
from ._arrays import Data
from ._circuits import Circuit
from ._models import Model
from ._numbers import Weight, is_number, to_exact
from ._options import to_input


class Network(Circuit, kind="network"):
    """A layered (tensorised) circuit that was trained or imported, or is derived from such ones.

    Queries run layer by layer, and unfold the circuit only if they need its scalar nodes.
    `condition`, `marginalize`, `normalize`, `conj` and `**` return a `Network` that shares the
    weights, and so does `*` with a number, an indicator or a compatible `Network`. Other
    operators, such as `+`, return a scalar `Circuit`.
    """

    _PICKLE_FILE_NAME = "model.safetensors"

    def _multiply_layered(self, other: Any) -> "Network | None":
        """Returns the product with `other` if it has a layered form, and otherwise None."""
        if not isinstance(other, Circuit) and not is_number(other):
            return None
        factor = other._handle if isinstance(other, Circuit) else to_exact(other)
        product = self._handle.multiply_layered(factor)
        return None if product is None else Network(product)

    def __mul__(self, other: Model | Weight) -> Circuit:
        return self._multiply_layered(other) or super().__mul__(other)

    def __rmul__(self, other: Model | Weight) -> Circuit:
        return self._multiply_layered(other) or super().__rmul__(other)

    def __pow__(self, exponent: Weight) -> Circuit:
        power: Circuit = self._call("^", to_exact(exponent))
        return power

    def to_circuit(self) -> Circuit:
        """Returns the unfolded circuit. Raises `Refusal` if that exceeds the size limit."""
        return Circuit(self._handle.unfold())

    def _is_drawn_in_notebook(self) -> bool:
        return False

    def _format_size(self) -> str:
        return f", {self.info().parameters} parameters"

    def compress(self, data: Data, *, header: bool | None = None) -> bytes:
        """Compresses rows without loss.

        Args:
            data: The rows.
            header: Whether the first row of a text file names its columns, if that is ambiguous.

        Returns:
            The contents of the file that `tractate compress` writes.

        Raises:
            InputError: Unless the model is monotone and its variables are discrete.
        """
        return _core.compress(to_input(self, "model"), ("<data>", self._to_table(data, header)))

    def decompress(self, code: bytes) -> NDArray[Any]:
        """Restores compressed rows.

        Args:
            code: The result of `compress` with this model.

        Returns:
            The rows as objects if a label is a string. Otherwise they are 16-bit integers, or
            doubles if a value is missing or too large.

        Raises:
            InputError: If `code` is corrupt or is from another model.
        """
        table = _core.decompress(to_input(self, "model"), ("<code>", bytes(code)))
        rows = _labels.decode_array(table, np.int16)
        return rows.reshape(len(rows), *table.get_row_shape() or [-1])
