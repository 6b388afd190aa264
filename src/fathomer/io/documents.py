"""YAML, JSON and TOML documents of bounded size and depth."""

import json
import re
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

from fathomer.core import limits
from fathomer.core.arrays import PathLike
from fathomer.core.errors import InputError
from fathomer.io.files import read_text

_TAG = "tag:yaml.org,2002:"
# PyYAML follows YAML 1.1, in which 070 is 56, the slice 10:20 is 620 and 1e-3 is text. These are YAML 1.2's numbers.
_NUMBERS = {
    "int": r"[-+]?\d+$",
    "float": r"(?i)[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|\.inf|\.nan)$",
}
_KEPT_RESOLVERS = (f"{_TAG}bool", f"{_TAG}null")


def _without_repeats(items: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
    mapping = {}
    for key, value in items:
        if key in mapping:
            raise ValueError(f"the key {key} is given twice")
        mapping[key] = value
    return mapping


class _Loader(yaml.SafeLoader):
    """Plain data only. OpenCV's matrices become mappings, and aliases, which can explode, are refused."""

    yaml_implicit_resolvers = {  # noqa: RUF012 - PyYAML's own table, by first character
        first: [(tag, pattern) for tag, pattern in resolvers if tag in _KEPT_RESOLVERS]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }
    depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            raise yaml.YAMLError("aliases (*name) are not supported")
        if self.depth > limits.NESTING:
            raise RecursionError
        self.depth += 1
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node

    def decimal_integer(self, node: Any) -> int:
        return int(self.construct_scalar(node))

    def mapping(self, node: Any) -> dict[Any, Any]:
        return _without_repeats(self.construct_pairs(node, deep=True))


for _name, _pattern in _NUMBERS.items():
    _Loader.add_implicit_resolver(_TAG + _name, re.compile(_pattern), list("-+.0123456789"))
_Loader.add_constructor(f"{_TAG}int", _Loader.decimal_integer)
for _name in ("map", "opencv-matrix", "opencv-nd-matrix"):
    _Loader.add_constructor(_TAG + _name, _Loader.mapping)


def parse_document(text: str, path: Path) -> Any:
    """The data in `text`, read as the suffix of `path` says: JSON, TOML or else YAML.

    >>> parse_document("fov_deg: 070\\nframes: 10:20\\nrate: 1e-3", Path("sonar.yaml"))
    {'fov_deg': 70, 'frames': '10:20', 'rate': 0.001}
    """
    try:
        if path.suffix.lower() == ".json":
            return json.loads(text, object_pairs_hook=_without_repeats)
        if path.suffix.lower() == ".toml":
            return tomllib.loads(text)
        return yaml.load(text.expandtabs(4), _Loader)
    except RecursionError:
        cause = f"nested deeper than {limits.NESTING} levels"
        raise InputError(path, cause, "Check that it is the right file") from None
    except (ValueError, TypeError, yaml.YAMLError) as error:
        raise InputError(path, f"cannot be parsed ({' '.join(str(error).split())})", "Correct the file") from None


def read_mapping(path: PathLike, max_bytes: int = limits.SETTINGS_BYTES) -> dict[str, Any]:
    """A document whose top level is keys and values."""
    document = parse_document(read_text(path, max_bytes), Path(path))
    if not isinstance(document, dict):
        raise InputError(path, "it holds no keys and values", "Write one `key: value` a line")
    return {str(key): value for key, value in document.items()}
