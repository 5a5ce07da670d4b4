"""`neurotab compile`."""

from neurotab.cli.console import note
from neurotab.errors import NeurotabError


def compile() -> None:
    """Fill the cache of machine code now, as when building an image."""
    from neurotab.engine.code_cache import cache_folder
    from neurotab.engine.cpu import compiler
    from neurotab.engine.cpu.twister import shuffler
    from neurotab.scheduling.worker import compile_for

    shuffler()
    for dtype in ("float32", "float64"):
        compile_for(dtype)
        if compiler.unsaved:
            raise NeurotabError(f"The compiled code could not be kept in {cache_folder()}.")
    note([f"The compiled code is in {cache_folder()}."])
