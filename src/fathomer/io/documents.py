"""YAML, JSON and TOML documents of bounded size and depth."""

import json
import tomllib
from pathlib import Path
from typing import Any

import yaml

from fathomer.core import limits
from fathomer.core.arrays import PathLike
from fathomer.core.errors import InputError
from fathomer.io.files import read_text


class _Loader(yaml.SafeLoader):
    """Plain data only. OpenCV's matrices become mappings, and aliases, which can explode, are refused."""

    depth = 0

    def opencv_matrix(self, node: Any) -> Any:
        return self.construct_mapping(node, deep=True)

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            raise yaml.YAMLError("aliases (*name) are not supported")
        if self.depth > limits.NESTING:
            raise RecursionError
        self.depth += 1
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node


_Loader.add_constructor("tag:yaml.org,2002:opencv-matrix", _Loader.opencv_matrix)


def parse_document(text: str, path: Path) -> Any:
    """The data in `text`, read as the suffix of `path` says: JSON, TOML or else YAML."""
    try:
        if path.suffix.lower() == ".json":
            return json.loads(text)
        if path.suffix.lower() == ".toml":
            return tomllib.loads(text)
        return yaml.load(text.expandtabs(4), _Loader)
    except RecursionError:
        raise InputError(
            path, f"nested deeper than {limits.NESTING} levels", "Check that it is the right file"
        ) from None
    except (ValueError, yaml.YAMLError) as error:
        raise InputError(path, f"cannot be parsed ({' '.join(str(error).split())})", "Correct the file") from None


def read_mapping(path: PathLike, max_bytes: int = limits.SETTINGS_BYTES) -> dict[str, Any]:
    """A document whose top level is keys and values."""
    document = parse_document(read_text(path, max_bytes), Path(path))
    if not isinstance(document, dict):
        raise InputError(path, "it holds no keys and values", "Write one `key: value` a line")
    return {str(key): value for key, value in document.items()}
