"""XML from users, read as a stream. Entities are never expanded, and nothing is fetched."""

import gzip
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import IO
from xml.parsers import expat

from vecbed_core.errors import InputError

BROKEN = OSError, EOFError, zlib.error  # what reading a file, gzipped or not, can raise


def opened(path: Path) -> IO[bytes] | gzip.GzipFile:
    with path.open("rb") as file:
        zipped = file.read(2) == b"\x1f\x8b"
    return gzip.open(path) if zipped else path.open("rb")


def unreadable(path: Path, error: Exception) -> InputError:
    why = "it is cut short" if isinstance(error, EOFError) else getattr(error, "strerror", None)
    return InputError(f"cannot read {path}: {why or error}.")


def parse(path: Path, attach: Callable[[expat.XMLParserType], None]) -> None:
    """`attach` sets the parser's handlers. A ValueError in one is reported with its line."""

    def refuse(*declaration: object) -> None:
        raise ValueError("it has a DOCTYPE, which could define entities. Remove that")

    parser = expat.ParserCreate()
    parser.StartDoctypeDeclHandler = refuse
    attach(parser)
    ended = False
    try:
        with opened(path) as file:
            while chunk := file.read(1 << 20):
                parser.Parse(chunk)
            ended = True
            parser.Parse(b"", True)
    except expat.ExpatError as error:
        why = (
            "the file is cut short" if ended else f"not valid XML: {expat.ErrorString(error.code)}"
        )
        raise InputError(f"{path}, line {error.lineno}: {why}.") from None
    except (ValueError, LookupError) as error:
        raise InputError(f"{path}, line {parser.CurrentLineNumber}: {error}.") from None
    except BROKEN as error:
        raise unreadable(path, error) from None
