import json

import cloudpickle
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from pydantic import ValidationError

from comity import Array, Content
from comity.protocol.content import to_json, vet


class Picture(Content):
    pixels: Array


class Album(Content):
    cover: Array | None = None
    pages: tuple[Array, ...] = ()
    best: Picture | None = None


ARRAYS = arrays.arrays(
    st.one_of(
        arrays.boolean_dtypes(),
        arrays.integer_dtypes(),
        arrays.unsigned_integer_dtypes(),
        arrays.floating_dtypes(),
    ),
    arrays.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=3),
    elements={"allow_nan": False},
)


@settings(max_examples=200)
@given(ARRAYS, st.booleans())
def test_an_array_comes_back_bit_for_bit_and_read_only(array, transposed):
    array = array.T if transposed else array
    sent = Picture(pixels=array)
    vet(sent)
    json.loads(to_json(sent), parse_constant=pytest.fail)
    assert sent.pixels.dtype.name == array.dtype.name
    assert np.array_equal(sent.pixels, array)
    stored = cloudpickle.loads(cloudpickle.dumps(sent))
    for copy in (sent, Picture.model_validate_json(to_json(sent)), stored):
        assert (copy.pixels.dtype, copy.pixels.shape) == (sent.pixels.dtype, array.shape)
        assert copy.pixels.tobytes() == sent.pixels.tobytes()
        assert not copy.pixels.flags.writeable


def test_the_senders_array_stays_its_own():
    mine = np.zeros(2)
    sent = Picture(pixels=mine)
    mine[0] = 1
    assert sent.pixels.tolist() == [0, 0]
    with pytest.raises(ValueError, match="WRITEABLE"):
        sent.pixels.setflags(write=True)


def test_contents_with_arrays_compare_and_hash_by_value():
    def album(last):
        return Album(cover=[1, 2], pages=[[1.0, last]], best=Picture(pixels=[[1, 2]]))

    assert Album.model_validate_json(to_json(album(2.0))) == album(2.0) != album(3.0)
    assert len({album(2.0), album(2.0), album(3.0), Album()}) == 3
    assert Picture(pixels=[1, 2]) != Picture(pixels=[[1, 2]])


@pytest.mark.parametrize(
    "value",
    [[np.nan], np.ma.masked_equal([1, 2], 1), ["a"], [1j], [[1], [1, 2]], {"a": 1}, None, [print]],
    ids=repr,
)
def test_what_is_no_array_of_numbers_is_refused(value):
    with pytest.raises(ValidationError):
        Picture(pixels=value)
