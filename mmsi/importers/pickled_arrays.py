"""Reading a .npy file of Python objects without running anything that it names.

Even NumPy's own constructors are kept from the pickle, since they can be made to treat raw bytes as pointers.
It gets substitutes that build plain lists and numbers.
"""

import io
import math
import pickle
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib import format as npy

_NUMBER_TYPES = frozenset({"b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"})
_OBJECT_TYPES = frozenset({"O4", "O8"})
_MOST_ITEMS = 10_000_000  # In one array. A day of frames at 5 a second is 432,000.


class UnsafeArray(Exception):
    """The message continues a sentence that starts with the file's name."""


def read_pickled_array(content: bytes) -> list[Any]:
    """The array as nested lists, with dictionaries, text and numbers inside."""
    file = io.BytesIO(content)
    try:
        read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        if not read_header(file)[2].hasobject:
            raise UnsafeArray("holds plain numbers, not an array of objects")
        array = _Unpickler(file).load()
    except UnsafeArray:
        raise
    except Exception as error:  # A damaged pickle can raise almost anything.
        raise UnsafeArray(f"is damaged, or is no .npy file ({type(error).__name__}: {error})") from error
    if not isinstance(array, _Array):
        raise UnsafeArray("holds something other than an array")
    return array


class _Type:
    def __init__(self, code: str) -> None:
        if code not in _NUMBER_TYPES | _OBJECT_TYPES:
            raise UnsafeArray(f"holds values of NumPy type {code!r:.20}, where only numbers and objects are read")
        self._code, self._order = code, "="

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._order = ">" if state[1] == ">" else "<"

    @property
    def holds_objects(self) -> bool:
        return self._code in _OBJECT_TYPES

    def numbers(self, data: bytes) -> Any:
        if self.holds_objects:
            raise UnsafeArray("gives raw bytes where objects belong")
        return np.frombuffer(data, self._order + self._code)


class _Array(list[Any]):
    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _, shape, kind, fortran, data = state
        if math.prod(max(1, side) for side in shape) > _MOST_ITEMS:
            raise UnsafeArray(f"holds an array of more than {_MOST_ITEMS:,} items")
        if kind.holds_objects and isinstance(data, list):
            self[:] = np.fromiter(data, object, len(data)).reshape(shape).tolist()
        else:
            self[:] = kind.numbers(data).reshape(shape, order="F" if fortran else "C").tolist()


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Callable[..., Any]:
        # New functions each time: a pickle can set attributes on whatever it is given.
        match module.replace("numpy._core", "numpy.core"), name:
            case ("numpy.core.multiarray", "_reconstruct") | ("numpy", "ndarray"):
                return lambda *_: _Array()
            case "numpy", "dtype":
                return lambda code, *_: _Type(code)
            case "numpy.core.multiarray", "scalar":
                return lambda kind, data: kind.numbers(data).item()
        raise UnsafeArray(f"asks to run {f'{module}.{name}'!r:.80}, which was refused: only arrays and data are read")
