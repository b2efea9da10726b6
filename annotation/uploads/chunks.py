"""An upload's bytes, kept in the database and written a little at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from annotation.models import Chunk, Upload
from annotation.pacing import Pacer
from annotation.storage.bulk import in_batches
from annotation.storage.scratch import scratch_folder

CHUNK_BYTES = 1 << 20


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


def store_file(upload: Upload, position: int, stream: Readable) -> None:
    pacer = Pacer(upload.study)
    while data := stream.read(CHUNK_BYTES):
        with pacer.transaction():
            Chunk.objects.create(upload=upload, file=position, data=data)


@contextmanager
def unpack_files(upload: Upload) -> Iterator[list[tuple[Path, str]]]:
    """Copies on this machine's disk, for as long as they are read."""
    with scratch_folder() as folder:
        for position in range(len(upload.names)):
            with Path(folder, str(position)).open("wb") as file:
                for pk in list(upload.chunks.filter(file=position).order_by("id").values_list("id", flat=True)):
                    file.writelines(Chunk.objects.filter(pk=pk).values_list("data", flat=True))
        yield [(Path(folder, str(position)), name) for position, name in enumerate(upload.names)]


def delete_chunks(upload: Upload) -> None:
    pacer = Pacer()
    for pks in in_batches(list(upload.chunks.values_list("id", flat=True)), 8):
        with pacer.transaction():
            Chunk.objects.filter(id__in=pks).delete()
