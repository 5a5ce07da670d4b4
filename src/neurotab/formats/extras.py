"""Libraries that come only with one of the package's extras."""

from importlib.util import find_spec

from neurotab.errors import NeurotabError


def require_extra(library: str, extra: str, purpose: str) -> None:
    if find_spec(library) is None:
        raise NeurotabError(f"{purpose} needs {library}: pip install 'neurotab[{extra}]'.")
