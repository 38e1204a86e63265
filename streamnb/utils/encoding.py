"""Which encoding a user's file is in, and its line ends."""

# With a free choice, chardet misreads short Windows-1252 files.
_ENCODINGS = [
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "utf-32",
    "windows-1252",
    "gb18030",
]


def encoding_of(sample: bytes) -> str | None:
    """`None` if it is not text."""
    import chardet

    return chardet.detect(
        sample, include_encodings=_ENCODINGS, no_match_encoding="utf-8", compat_names=False
    )["encoding"]


def with_lf(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data
