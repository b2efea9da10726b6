from collections.abc import Collection

from annotation.codebook.schema import Codebook


def narrow_codebook(codebook: Codebook, keys: Collection[str] | None) -> Codebook:
    """The codebook as it applies to one response. None means that every field does."""
    return codebook.narrow(keys)
