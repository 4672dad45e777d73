"""Which stack runs on which of a node's links.

A link that ends in `,stack=NAME` runs that stack, and the others run the node's own. The options of
such a stack are named `NAME.OPTION`, which in a file is a table `[stack.NAME]`.
"""

from typing import Any, NamedTuple

from roamcast.errors import Refused
from roamcast.stacks import resolve
from roamcast_host import stack_file


class Binding(NamedTuple):
    stack: str
    options: dict[str, Any]
    places: list[int]
    """In the node's list of links."""


def bindings(
    links: list[str], stack: str, options: dict[str, Any]
) -> tuple[list[str], list[Binding]]:
    """The links without their `stack=`, and the stacks. Refuses a stack that can't run."""
    plain = []
    stack = stack_file.known_as(stack)
    bound: dict[str, Binding] = {}
    for place, link in enumerate(links):
        parts = [part.strip() for part in link.split(",")]
        named = [part for part in parts[1:] if part.startswith("stack=")]
        if len(named) > 1:
            raise Refused(f"link {link}: stack is given twice")
        name = stack_file.known_as(named[0].removeprefix("stack=")) if named else stack
        plain.append(",".join(part for part in parts if part not in named) if named else link)
        bound.setdefault(name, Binding(name, {}, [])).places.append(place)
    for option, value in flat_options(options).items():
        name, _, short = option.rpartition(".")
        if (name or stack) not in bound:
            raise Refused(f"option {option} is for stack {name or stack}, which no link runs")
        bound[name or stack].options[short] = value
    for binding in bound.values():
        resolve(binding.stack, binding.options)
    return plain, list(bound.values())


def flat_options(options: dict[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in options.items():
        if isinstance(value, dict):
            flat |= {f"{name}.{option}": each for option, each in flat_options(value).items()}
        else:
            flat[name] = value
    return flat
