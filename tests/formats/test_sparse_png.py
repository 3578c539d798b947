import io
import zlib

import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st
from PIL import Image

from limbal.formats.images.png import encode_sparse_png

margins = st.tuples(st.integers(0, 100), st.integers(0, 100))


@example((70, 9), (40, 70), (10, 31_000))  # several bands
@given(st.tuples(st.integers(1, 70), st.integers(1, 70)), margins, margins)
def test_a_sparse_png_is_the_zero_padded_array(size, row_margins, column_margins):
    values = np.random.default_rng(0).integers(0, 256, size, np.uint8)
    expected = np.pad(values, (row_margins, column_margins))
    box = slice(row_margins[0], row_margins[0] + size[0]), slice(column_margins[0], column_margins[0] + size[1])
    png = encode_sparse_png(values, box, expected.shape)
    assert np.array_equal(Image.open(io.BytesIO(png)), expected)
    # zlib verifies the Adler-32 checksum, which Pillow does not reach.
    assert len(zlib.decompress(png[41:-16])) == expected.size + len(expected)
