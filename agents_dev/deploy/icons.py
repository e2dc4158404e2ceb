"""A speech bubble, as the two PNG files that a Teams app must have."""

import math
import struct
import zlib

SIDES = {"color.png": 192, "outline.png": 32}
ACCENT = "#2F5DA8"
_SIGNATURE = b"\x89PNG\r\n\x1a\n"


def draw(name: str) -> bytes:
    """The colour icon is white on the accent, inside the area that Teams never crops. The outline is white on clear."""
    side = SIDES[name]
    is_outline = name == "outline.png"
    scale = side * (0.95 if is_outline else 0.6)
    accent, rows = bytes.fromhex(ACCENT[1:]), bytearray()
    for y in range(side):
        rows.append(0)  # no filter
        for x in range(side):
            distance = _distance((x + 0.5 - side / 2) / scale, (y + 0.5 - side / 2) / scale) * scale
            cover = min(1, max(0, 0.5 - distance))
            blend = (round(channel + (255 - channel) * cover) for channel in accent)
            rows.extend((255, 255, 255, round(255 * cover)) if is_outline else (*blend, 255))
    chunks = (_header(side) + bytes([8, 6, 0, 0, 0]), b"IDAT" + zlib.compress(rows), b"IEND")
    return _SIGNATURE + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
    )


def fits(name: str, data: bytes) -> bool:
    return data.startswith(_SIGNATURE) and data[12:24] == _header(SIDES[name])


def _header(side: int) -> bytes:
    return b"IHDR" + struct.pack(">II", side, side)


def _distance(x: float, y: float) -> float:
    """From the edge of a bubble one unit wide. Negative inside."""
    body = math.hypot(max(abs(x) - 0.34, 0), max(abs(y + 0.08) - 0.2, 0)) - 0.16
    tail = max(-0.28 - x, 0.1 - y, (x + y - 0.22) / math.sqrt(2))
    dots = min(math.hypot(x - centre, y + 0.08) for centre in (-0.22, 0, 0.22)) - 0.06
    return max(min(body, tail), -dots)
