"""NumPy arrays as content fields."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import PlainSerializer, PlainValidator

from .annotations import Frozen


def _freeze(value: Any) -> NDArray[Any]:
    if isinstance(value, dict) and value.keys() == {"dtype", "shape", "values"}:
        array = np.array(value["values"], dtype=value["dtype"]).reshape(value["shape"])
    elif hasattr(value, "filled") and np.ma.is_masked(value):
        raise ValueError("an Array has no mask; give the array's .filled(...)")
    else:
        array = np.asarray(value)
    if array.dtype.kind not in "biuf" or array.itemsize > 8 or np.isnan(array).any():
        raise ValueError("an Array holds booleans, or real numbers of up to 64 bits, and no NaN")
    # The name is all that travels, and it does not give the byte order.
    array = array.astype(array.dtype.name, copy=False)
    # Backed by bytes, so that not even setflags can make it writable.
    return np.frombuffer(array.tobytes(), dtype=array.dtype).reshape(array.shape)


def _describe(array: NDArray[Any]) -> dict[str, Any]:
    return {"dtype": array.dtype.name, "shape": array.shape, "values": array.ravel().tolist()}


#: A field that holds a read-only copy of an array, under every placement.
Array = Annotated[NDArray[Any], PlainValidator(_freeze), PlainSerializer(_describe), Frozen]
