"""A grid file's YAML, with every value left as text for its own type to read."""

from typing import Any

import yaml

from mmsi.errors import Refusal


class _Loader(yaml.SafeLoader):
    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        """YAML readers keep the last of two equal keys, which would silently drop a cell's settings."""
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value!r} is given twice", problem_mark=key.start_mark)
            seen.add(key.value)
        return node


# YAML would take the language `no` for false, and the name `010` for 8.
for _tag in ("bool", "int", "float", "timestamp"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.construct_scalar)  # type: ignore[type-var]


def parse(content: bytes, source: str) -> Any:
    advice = "Save it as UTF-8, indented with spaces; docs/sweeps.md has an example."
    try:
        return yaml.load(content, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise Refusal(f"{source}{line}: not valid YAML ({error.problem}). {advice}") from error
    except (yaml.YAMLError, RecursionError) as error:
        raise Refusal(f"{source} is not valid YAML ({str(error).splitlines()[0]}). {advice}") from error
