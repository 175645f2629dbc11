"""A model as JSON and named arrays."""

from collections.abc import Sequence
from dataclasses import asdict, fields
from pathlib import PureWindowsPath
from typing import Any

import numpy as np

from bci_online.decoders.geometry import triangles
from bci_online.decoders.members import Linear, LogVariance, Member, NearestMean
from bci_online.decoders.model import Model
from bci_online.decoders.model_header import (
    FORMAT_VERSION,
    SIDES,
    Arrays,
)
from bci_online.decoders.pipeline import PipelineMember, PipelineSource, stored
from bci_online.decoders.source import Source
from bci_online.decoders.windowed import WindowedSource
from bci_online.errors import UserError


def take_apart(model: Model) -> tuple[dict[str, Any], Arrays]:
    """Return what the file holds."""
    header = {
        "version": FORMAT_VERSION,
        "decoder": model.decoder,
        "classes": model.classes,
        "channels": model.channels,
        "source_channels": model.source_channels,
        "features": model.features.model_dump(),
        "origin": model.origin,
        "participant": model.participant,
    }
    arrays: Arrays = {}
    if source := model.source:
        arrays["counts"], header["source_classes"] = source.counts, source.classes
        arrays |= {"means": triangles(source.means), "class_means": triangles(source.class_means)}
        if isinstance(source, PipelineSource):
            header["pipeline"] = _pipeline_apart(
                source, model.members if model.target else (), arrays
            )
        else:
            header |= _source_apart(source, arrays)
    if target := model.target:
        arrays |= {"slice": target.trials, "recentering": target.recentering}
        if target.labels is not None:
            arrays["slice_labels"] = target.labels
        if target.potato:
            arrays |= {"potato": target.potato.whiteners, "potato_radii": target.potato.radii}
        if "pipeline" not in header:
            header["members"] = _members_apart(model.members, "member", arrays)
    if rest := model.rest:
        arrays |= {f"rest_{name}": array for name, array in vars(rest.gauge).items()}
        arrays["rest_evidence"] = np.array([rest.offset, rest.scale, rest.imagery])
        arrays["rest_cued"] = rest.cued
    if learnt := model.learnt:
        header["learnt"] = {
            "trust": learnt.trust,
            "members": _members_apart(learnt.members, "own", arrays),
            "blocks": [
                {"channels": one.channels, "n_taught": one.n_taught} for one in learnt.blocks
            ],
        }
        for number, block in enumerate(learnt.blocks):
            arrays[f"block{number}_trials"] = triangles(block.trials)
            arrays[f"block{number}_logits"] = block.logits
            arrays[f"block{number}_labels"] = block.labels
    return header, arrays


def _source_apart(source: Source, arrays: Arrays) -> dict[str, Any]:
    for aligned, slopes in source.slopes.items():
        arrays[f"{SIDES[aligned]}_slopes"] = slopes
    for aligned, member in source.trained.items():
        arrays |= _member_arrays(member, SIDES[aligned])
    if isinstance(source, WindowedSource):
        arrays["window_references"] = triangles(source.references)
        arrays["window_means"] = triangles(source.window_means)
        arrays |= {"window_segments": source.segments, "window_weights": source.weights}
    mirror = source.mirror and asdict(source.mirror)
    return {"mirror": mirror, "components": source.components, "pull": source.pull}


def _pipeline_apart(
    source: PipelineSource, members: Sequence[Member], arrays: Arrays
) -> dict[str, Any]:
    named = source.spec if source.named else None
    pipelines = {"pipeline": source.pipeline}
    for member in members:
        if isinstance(member, PipelineMember) and member.pipeline is not source.pipeline:
            pipelines["calibrated_pipeline"] = member.pipeline
    for name, pipeline in pipelines.items():
        if content := stored(pipeline, named):
            arrays[name] = np.frombuffer(content, "u1")
        elif name != "pipeline" or not source.training:
            raise UserError(
                f"The pipeline of {source.spec} runs, but can't be stored: it holds a lambda, or a "
                "type that is neither scikit-learn's, a reviewed one, nor defined in that file."
            )
    if source.training:
        arrays |= {f"training_{name}": array for name, array in vars(source.training).items()}
    spec = PureWindowsPath(source.spec).name  # a model is for sharing, and its folders are not
    return {
        "spec": spec,
        "n_times": source.n_times,
        "duration_s": source.duration_s,
        "asks": sorted(source.asks),
    }


def _members_apart(members: Sequence[Member], prefix: str, arrays: Arrays) -> list[dict[str, Any]]:
    for number, member in enumerate(members):
        arrays |= _member_arrays(member, f"{prefix}{number}")
    return [{f.name: getattr(one, f.name) for f in fields(one) if f.kw_only} for one in members]


def _member_arrays(member: Member, prefix: str) -> Arrays:
    if type(member) not in (Linear, LogVariance, NearestMean):
        raise UserError(
            f"A {type(member).__name__} can't be saved: a model file holds arrays and no code, so "
            "it would not decide the same when loaded. Return a plain Linear or NearestMean."
        )
    return {f"{prefix}_{name}": array for name, array in member.arrays().items()}
