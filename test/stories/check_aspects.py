"""Reads a JSON list of {urn, aspect, value} and prints a list of what DataHub's own schemas have against them."""

import json
import sys

from datahub.emitter.aspect import ASPECT_MAP
from datahub.emitter.serialization_helper import post_json_transform, pre_json_transform
from datahub.metadata.schema_classes import KEY_ASPECTS


def lost(written, read, path):
    """The classes skip fields that they do not know, so those are the ones that a round trip loses."""
    if isinstance(written, dict):
        for key, value in written.items():
            yield from lost(value, read[key], f"{path}.{key}") if key in read else [f"unknown field {path}.{key}"]
    elif isinstance(written, list):
        for value, other in zip(written, read, strict=True):
            yield from lost(value, other, f"{path}[]")


def faults(urn, aspect, value):
    key = KEY_ASPECTS[urn.split(":")[2]]
    if aspect not in [key.ASPECT_NAME, *key.ASPECT_INFO["entityAspects"]]:
        return [f"{aspect} is not an aspect of this type"]
    try:
        parsed = ASPECT_MAP[aspect].from_obj(post_json_transform(value))
    except Exception as error:
        return [f"invalid {aspect}: {error}"]
    if not parsed.validate():
        return [f"invalid {aspect}"]
    return list(lost(value, pre_json_transform(parsed.to_obj()), aspect))


print(json.dumps([f"{write['urn']}: {fault}" for write in json.load(sys.stdin) for fault in faults(**write)]))
