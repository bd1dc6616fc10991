"""The saved-model format: JSON and tensors in a folder, with a version and no pickle.

`model.json` names the one tensor file that belongs to it. Saving writes that file first and
then swaps the JSON in, so a crash at any moment leaves the old model or the new one, whole.
No two saves use the same name for their tensors, so simultaneous ones need no lock.
"""

import hashlib
import json
import re
import secrets
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from gluonts_tfc import __version__
from gluonts_tfc.core.files import partial_file, replacing, write_atomically

FORMAT_VERSION = 2
_MANIFEST = "model.json"
_TENSOR_FILE = re.compile(r"tensors-[0-9a-f]{16}(-(?P<token>[0-9a-f]{8}))?\.safetensors")


def check_replaceable(folder: Path) -> None:
    """Refuse a folder whose `model.json` is damaged, too new or another program's."""
    if (folder / _MANIFEST).exists():
        _read_manifest(folder)


def save(
    folder: str | Path, kind: str, config: dict[str, Any], tensors: dict[str, torch.Tensor]
) -> None:
    """Save a model of this `kind`, replacing a model that the folder holds, and nothing else."""
    folder = Path(folder)
    check_replaceable(folder)
    content = safetensors.torch.save(
        {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    )
    token = secrets.token_hex(4)
    name = f"tensors-{_digest(content)}-{token}.safetensors"
    manifest = {
        "format": FORMAT_VERSION,
        "gluonts_tfc": __version__,
        "kind": kind,
        "tensors": name,
        "config": config,
    }
    text = json.dumps(manifest, indent=1) + "\n"
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with replacing(folder / _MANIFEST, token=token) as partial:
            write_atomically(folder / name, content, like=partial)
            partial.write_bytes(text.encode())
    finally:
        _delete_unused_tensors(folder)


def _delete_unused_tensors(folder: Path) -> None:
    for path in folder.iterdir():
        match = _TENSOR_FILE.fullmatch(path.name)
        # A save that is under way still has its partial JSON. That is checked first: once it is
        # gone, a `model.json` that names other tensors will never name these again.
        if not match or partial_file(folder, match["token"]).exists():
            continue
        if not (folder / _MANIFEST).exists() or _read_manifest(folder)["tensors"] != path.name:
            path.unlink(missing_ok=True)


def saved_kind(folder: str | Path) -> str:
    return _read_manifest(Path(folder))["kind"]


def load(folder: str | Path, kind: str) -> tuple[dict[str, Any], dict[str, torch.Tensor]]:
    """The config and the CPU tensors of a saved model, which must be of this `kind`."""
    folder = Path(folder)
    manifest = _read_manifest(folder)
    if manifest["kind"] != kind:
        raise ValueError(f"{folder} holds a saved {manifest['kind']}, but a {kind} is needed.")
    path = folder / manifest["tensors"]
    try:
        content = path.read_bytes()
    except FileNotFoundError:
        if _read_manifest(folder)["tensors"] != path.name:  # a save has just replaced the model
            return load(folder, kind)
        content = b""
    if not path.name.startswith(f"tensors-{_digest(content)}"):
        raise ValueError(f"{path} is missing, truncated or altered. Copy the folder again, whole.")
    return manifest["config"], safetensors.torch.load(content)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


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
