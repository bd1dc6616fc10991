"""A predictor's parts as JSON and tensors, and the migration from format 1."""

from collections.abc import Mapping
from typing import Any

from gluonts_tfc.core.task import Task
from gluonts_tfc.members.base import Part, Saved, nest, unnest


def save_parts(parts: Mapping[str, Part]) -> Saved:
    configs = {}
    tensors: dict[str, Any] = {}
    for name, part in parts.items():
        config, own = part.to_saved()
        configs[name] = {"kind": part.kind, "config": config}
        tensors |= nest(name, own)
    return configs, tensors


def open_parts(task: Task, configs: dict[str, Any], tensors: dict[str, Any]) -> dict[str, Any]:
    return {
        name: Part.of_kind(saved["kind"]).from_saved(task, saved["config"], unnest(name, tensors))
        for name, saved in configs.items()
    }


def from_format_1(config: dict[str, Any], tensors: dict[str, Any]) -> Saved:
    """Format 1 held networks alone, with the neighbours and the adapters beside them."""
    members, report = {}, config["report"]
    moved = nest("adapted/neighbours", unnest("report", tensors))
    if config["adapters"]:
        moved["adapted/adapters"] = tensors["adapters/shifts"]
    neighbours, pretrained = report.pop("table"), report.pop("pretrained")
    for name, network in config["networks"].items():
        table = neighbours if name == "adapted" else {}
        members[name] = {"kind": "network", "config": {"network": network, "neighbours": table}}
        moved |= nest(f"{name}/network", unnest(name, tensors))
    report["restrained"] = False
    weights = "unknown" if pretrained else "random"
    changes = {
        "members": members,
        "blend": {"weights": report.pop("blend"), "widths": config["widths"], **report},
        "index": config["adapters"] or {},
        "provenance": {"weights": weights, "adapted_to_unknown": "adapted" in members},
        "adjustments": {},
        "dependence": {},
    }
    return config | changes, moved
