"""Reads one string of a protobuf message without its schema, as kubectl sends built-in kinds."""

_VARINT, _DELIMITED = 0, 2
_MAX_FIELDS = 1000


def field_at(message: bytes, numbers: tuple[int, ...]) -> bytes:
    """Empty if it is absent or the message is malformed. Of repeats, the last counts."""
    try:
        for number in numbers:
            message = _field(message, number)
    except (IndexError, ValueError):
        return b""
    return message


def _field(message: bytes, number: int) -> bytes:
    found, position = b"", 0
    for _ in range(_MAX_FIELDS):
        if position == len(message):
            return found
        tag, position = _varint(message, position)
        value, position = _varint(message, position)
        if tag >= 2**32:  # Go would cut it down to another field's number.
            break
        if tag & 7 == _DELIMITED:
            if tag >> 3 == number:
                found = message[position : position + value]
            position += value
        elif tag & 7 != _VARINT:
            break
    raise ValueError


def _varint(message: bytes, start: int) -> tuple[int, int]:
    value = 0
    for index in range(10):
        byte = message[start + index]
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, start + index + 1
    raise ValueError
