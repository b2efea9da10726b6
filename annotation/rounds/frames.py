"""A stratum's sampling frame: its responses' ids, sorted, as little-endian 64-bit differences, compressed."""

import zlib

import numpy as np

from annotation.labels.columns import Positions
from annotation.models import Round, Stratum


def make_stratum(round: Round, name: str, ids: Positions, drawn: int) -> Stratum:
    """Unsaved, for the round's latest draw."""
    return Stratum(round=round, draw=len(round.draws), name=name, size=len(ids), drawn=drawn, frame=pack_frame(ids))


def pack_frame(ids: Positions) -> bytes:
    return zlib.compress(np.diff(np.sort(ids), prepend=0).astype("<i8").tobytes())


def unpack_frame(frame: bytes | memoryview) -> Positions:
    return np.cumsum(np.frombuffer(zlib.decompress(frame), "<i8"), dtype=np.int64)
