"""The saved-model format: JSON and tensors in a folder, with a version and no pickle.

`model.json` names the one tensor file that belongs to it. Saving writes that file first and
then swaps the JSON in, so a crash at any moment leaves the old model or the new one, whole.
"""

import hashlib
import json
import os
import re
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from gluonts_tfc import __version__

FORMAT_VERSION = 2
_MANIFEST = "model.json"
_TENSOR_FILE = re.compile(r"tensors-[0-9a-f]{16}\.safetensors")


def write_atomically(path: Path, content: bytes) -> None:
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _tensor_file(content: bytes) -> str:
    return f"tensors-{hashlib.sha256(content).hexdigest()[:16]}.safetensors"


def save(
    folder: str | Path, kind: str, config: dict[str, Any], tensors: dict[str, torch.Tensor]
) -> None:
    """Save a model of this `kind`, replacing a model that the folder holds, and nothing else."""
    folder = Path(folder)
    replaced = _read_manifest(folder)["tensors"] if (folder / _MANIFEST).exists() else None
    content = safetensors.torch.save(
        {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    )
    name = _tensor_file(content)
    manifest = {
        "format": FORMAT_VERSION,
        "gluonts_tfc": __version__,
        "kind": kind,
        "tensors": name,
        "config": config,
    }
    text = json.dumps(manifest, indent=1) + "\n"
    folder.mkdir(parents=True, exist_ok=True)
    write_atomically(folder / name, content)
    write_atomically(folder / _MANIFEST, text.encode())
    if replaced not in (None, name):
        (folder / str(replaced)).unlink(missing_ok=True)


def saved_kind(folder: str | Path) -> str:
    return _read_manifest(Path(folder))["kind"]


def load(folder: str | Path, kind: str) -> tuple[dict[str, Any], dict[str, torch.Tensor]]:
    """The config and the CPU tensors of a saved model, which must be of this `kind`."""
    folder = Path(folder)
    manifest = _read_manifest(folder)
    if manifest["kind"] != kind:
        raise ValueError(f"{folder} holds a saved {manifest['kind']}, but a {kind} is needed.")
    path = folder / manifest["tensors"]
    content = path.read_bytes() if path.is_file() else b""
    if _tensor_file(content) != path.name:
        raise ValueError(f"{path} is missing, truncated or altered. Copy the folder again, whole.")
    return manifest["config"], safetensors.torch.load(content)


def _read_manifest(folder: Path) -> dict[str, Any]:
    path = folder / _MANIFEST
    if not path.is_file():
        raise ValueError(
            f"{folder} is not a model saved by gluonts-tfc: it has no {_MANIFEST}. "
            "Pass the folder that the model was saved to."
        )
    try:
        manifest = json.loads(path.read_bytes())
        newer = manifest["format"] > FORMAT_VERSION
        if not newer and not (
            {"kind", "config"} <= manifest.keys() and _TENSOR_FILE.fullmatch(manifest["tensors"])
        ):
            raise KeyError("tensors")
    except (ValueError, KeyError, TypeError):
        raise ValueError(
            f"{path} is damaged or was not written by gluonts-tfc. Use another folder."
        ) from None
    if newer:
        raise ValueError(
            f"{folder} has format {manifest['format']}, and gluonts-tfc {__version__} reads up to "
            f"format {FORMAT_VERSION}. Upgrade gluonts-tfc."
        )
    return manifest
