import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from woodward.store import DamagedError
from woodward.store.packing import pack, unpack
from woodward.store.readings import BAND_STEPS, Readings, decode, encode

FINITE = st.floats(allow_nan=False, allow_infinity=False)
EVERY_SERIES = np.empty(0, np.int64)


@given(
    st.lists(
        st.tuples(st.integers(0, 2**40), st.integers(-(10**13), 10**14), FINITE, st.floats(), st.floats()), min_size=1
    )
)
def test_values_and_times_come_back_exactly(rows):
    ids, milliseconds, values, low, high = map(np.array, zip(*rows, strict=True))
    found = decode(encode(Readings(ids, milliseconds / 1000, values, low, high)), EVERY_SERIES)
    assert found.ids.tolist() == ids.tolist()
    assert found.times.tolist() == (milliseconds / 1000).tolist()
    assert found.values.tobytes() == values.tobytes()


@given(st.floats(-1e12, 1e12), st.floats(1e-3, 1e6))
def test_the_band_comes_back_to_within_a_small_part_of_its_width(low, width):
    one = np.ones(1)
    found = decode(encode(Readings(np.zeros(1, np.int64), one, one, low * one, (low + width) * one)), EVERY_SERIES)
    assert max(abs(found.low[0] - low), abs(found.high[0] - low - width)) <= width / BAND_STEPS


def test_nested_records_come_back():
    records = np.zeros(3, np.dtype([("a", "i1"), ("b", [("c", "f8", (2, 3))], 2)], align=True))
    records["b"]["c"] = np.arange(36).reshape(3, 2, 2, 3)
    value, arrays = unpack(pack({"x": [1]}, {"records": records, "none": np.empty((0, 3))}))
    assert value == {"x": [1]}
    assert (arrays["records"]["b"]["c"] == records["b"]["c"]).all()
    assert arrays["none"].shape == (0, 3)


def test_an_array_of_objects_is_never_unpacked():
    with pytest.raises(DamagedError):
        unpack(pack(None, {"objects": np.array([print], object)}))


@given(st.data())
def test_a_cut_or_zeroed_blob_is_damage(data):
    blob = pack("value", {"numbers": np.arange(50.0)})
    at = data.draw(st.integers(0, len(blob) - 5))
    with pytest.raises(DamagedError):
        unpack(blob[:at] + data.draw(st.sampled_from([b"", bytes(len(blob) - at)])))
