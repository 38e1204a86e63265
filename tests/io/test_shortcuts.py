"""Each quick path of the readers gives what the general one does."""

import io
from itertools import product

import pytest

from streamnb.io.files import File
from streamnb.io.tables.cells import decimals_of, is_numeral, number
from streamnb.io.text_file import TextFile, decoded


def test_a_plain_number_is_judged_like_one_with_a_currency_sign():
    wholes, fractions = ["", "0", "-7", "012", "120", "1234"], ["", "5", "250", "2500", "5e3", "5x"]
    for whole, sign, fraction in product(wholes, ["", ".", ","], fractions):
        plain = whole + sign + fraction
        assert is_numeral(plain) == is_numeral(f"{plain} €")
        assert number(plain, ",") == number(f"{plain} €", ",")
        for other in ("1.5", "1,5") if is_numeral(plain) else ():
            found = decimals_of({"a": [plain], "b": [other]})
            assert found == decimals_of({"a": [f"{plain} €"], "b": [other]})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "windows-1252"])
def test_a_small_file_is_decoded_like_a_large_one(encoding):
    for text in ["See you at the café, Zoë\r\nBye\rnow\n", "```text\nClaim it\n```", "Just this"]:
        data = text.encode(encoding)
        lines = TextFile(File("a", io.BytesIO(data), None)).lines()
        assert decoded("a", data, None).strip() == "".join(lines).strip()
