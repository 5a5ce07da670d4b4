"""Keeps each trained network in a folder, so that a fit that was killed need not repeat it."""

import hashlib
import json
from dataclasses import asdict, fields, is_dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from neurotab.data.prepare import Prepared
from neurotab.engine.matrices import is_sparse
from neurotab.errors import NeurotabError
from neurotab.files import FilePath, atomic_write
from neurotab.formats.model_description import describe, rebuild
from neurotab.formats.model_file import pack, unpack
from neurotab.learners.base import Learner
from neurotab.learners.jobs import Job, Trained
from neurotab.model.model import Model
from neurotab.storage.store import RowStore
from neurotab.training.trainer import History

RECORD = "checkpoint.json"


def check_folder(folder: FilePath) -> None:
    """Make the folder. Refuses, before any long work, one that holds something else."""
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
        names = [path.name for path in Path(folder).iterdir() if not path.name.startswith(".")]
    except OSError as error:
        raise NeurotabError(f"Cannot keep a checkpoint in {folder}: {error.strerror}.") from None
    if names and RECORD not in names:
        raise NeurotabError(f"{folder} holds other files and no checkpoint: name an empty folder.")


class Checkpoint:
    """A network's file is named by all that went into it, and is in the model file's format."""

    def __init__(
        self,
        folder: FilePath,
        prepared: Prepared,
        learner: Learner | str,
        seed: int,
        time_limit: float | None,
    ) -> None:
        self._folder, self._prepared, problem = Path(folder), prepared, prepared.problem
        record = {
            "version of neurotab": metadata.version("neurotab"),
            "data": _digest(problem.store, prepared.truth, prepared.encoding, prepared.target),
            "model or loss": _digest(learner, str(problem.objective)),
            "weights or splits": _digest(problem.weights, problem.policy),
            "seed": seed,
            "time limit": time_limit,
        }
        check_folder(folder)
        if not (self._folder / RECORD).exists():
            with atomic_write(self._folder / RECORD) as temporary:
                temporary.write_text(json.dumps(record, indent=1))
        try:
            found = dict(json.loads((self._folder / RECORD).read_bytes()))
        except (ValueError, TypeError):
            raise NeurotabError(f"The checkpoint in {folder} is damaged: delete it.") from None
        if other := next((name for name in record if found.get(name) != record[name]), None):
            raise NeurotabError(
                f"The checkpoint in {folder} is from a fit that differs in its {other}: repeat "
                "that fit's command, or name another folder."
            )

    def file_of(self, job: Job) -> Path:
        problem, whole = job.problem, self._prepared.problem
        derived = [
            None if getattr(problem, name) is getattr(whole, name) else getattr(problem, name)
            for name in ("store", "objective", "targets", "weights")
        ]
        digest = _digest(
            job.learner, job.scope.path, job.scope.seed, job.rows, job.validation, derived
        )
        return self._folder / f"{digest[:32]}.member"

    def load(self, file: Path) -> Trained | None:
        """None if it is not there, or is damaged and must be trained again."""
        try:
            description, arrays = unpack(file.read_bytes())
            scores, training = arrays.pop("scores"), json.loads(description.pop("training"))
            graph = rebuild(description, arrays).graph
        except (FileNotFoundError, NeurotabError, KeyError):
            return None
        return Trained(graph, History(**training["history"]), training["seconds"], scores)

    def save(self, file: Path, trained: Trained) -> None:
        prepared, problem = self._prepared, self._prepared.problem
        parts = prepared.encoding, prepared.target, trained.graph, prepared.outputs
        description, arrays = describe(
            Model(*parts, str(problem.objective), problem.store.dtype.name)
        )
        training = {"history": asdict(trained.history), "seconds": trained.seconds}
        description["training"] = json.dumps(training, default=float)  # as text, to keep infinities
        with atomic_write(file) as temporary:
            temporary.write_bytes(pack(description, arrays | {"scores": trained.scores}))


def _digest(*values: Any) -> str:
    digest = hashlib.sha256()

    def add(value: Any) -> None:
        if isinstance(value, RowStore):
            add(type(value).__name__)
            for chunk in value.scan():
                add(value.matrix[chunk])
        elif is_sparse(value):
            add([value.shape, value.data, value.indices, value.indptr])
        elif isinstance(value, np.ndarray) and value.dtype != object and value.size:
            add([value.shape, value.dtype.name])
            digest.update(np.ascontiguousarray(value).data)
        elif isinstance(value, msgspec.Struct):
            add(msgspec.structs.astuple(value))
        elif is_dataclass(value):
            add({f.name: getattr(value, f.name) for f in fields(value) if f.init})
        elif isinstance(value, dict):
            add(list(value.items()))
        elif isinstance(value, list | tuple | np.ndarray):
            add(len(value))
            for item in value:
                add(item)
        else:
            digest.update(f"{value!r};".encode())

    add(values)
    return digest.hexdigest()
