"""Writes one of the contract's messages straight from an object with the same attributes.

Filling in protobuf's own classes, a field at a time, takes several times as long.
"""

from typing import Any, Final, final

from librt.strings import BytesWriter, write_f64_le
from mypy_extensions import i64, u8

# How a field is written. The first three are protobuf's own wire types.
_VARINT: Final = 0
_DOUBLE: Final = 1
_DELIMITED: Final = 2
_ENUM: Final = 3  # the contract keeps 0 for "unspecified", so its values are one higher than ours


@final
class _Field:
    def __init__(self, field: Any) -> None:
        forms = {
            field.TYPE_DOUBLE: _DOUBLE,
            field.TYPE_ENUM: _ENUM,
            **dict.fromkeys([field.TYPE_STRING, field.TYPE_BYTES, field.TYPE_MESSAGE], _DELIMITED),
            **dict.fromkeys(
                [field.TYPE_BOOL, field.TYPE_INT32, field.TYPE_UINT32, field.TYPE_UINT64], _VARINT
            ),
        }
        self.name: Final[str] = field.name
        self.form: Final[i64] = forms[field.type]
        self.tag: Final[i64] = field.number << 3 | (_VARINT if self.form == _ENUM else self.form)
        self.is_repeated: Final[bool] = field.is_repeated
        self.inner: Final = Encoder(field.message_type) if field.message_type else None

    def write(self, out: BytesWriter, value: Any) -> None:
        _write_varint(out, self.tag)
        if self.form == _DOUBLE:
            write_f64_le(out, float(value))
        elif self.form == _DELIMITED:
            data: bytes
            if isinstance(value, bytes):
                data = value
            else:
                data = value.encode() if self.inner is None else self.inner.encode(value)
            _write_varint(out, len(data))
            out.write(data)
        else:
            _write_varint(out, int(value) + int(self.form == _ENUM))


@final
class Encoder:
    def __init__(self, descriptor: Any) -> None:
        self._fields: Final = [_Field(field) for field in descriptor.fields]

    def encode(self, source: object, given: dict[str, Any] | None = None) -> bytes:
        """`given` has fields that `source` lacks; with no `source`, it has all that there are.

        A value of None is left out, and a message that is given as bytes is taken as it is.
        """
        out = BytesWriter()
        for field in self._fields:
            if given is not None and (source is None or field.name in given):
                value = given.get(field.name)
            else:
                value = getattr(source, field.name)
            if value is None:
                continue
            if field.is_repeated:
                for each in value:
                    field.write(out, each)
            else:
                field.write(out, value)
        return out.getvalue()


def _write_varint(out: BytesWriter, number: i64) -> None:
    """A negative number takes ten bytes."""
    while not 0 <= number < 128:
        out.append(u8(number & 127 | 128))
        number = number >> 7 & (1 << 57) - 1
    out.append(u8(number))
