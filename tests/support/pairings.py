"""The recoveries that can take the place of a stack's own, so that tests reach them all."""

import functools
import importlib
import pkgutil

from forest import REPAIRS
from roamcast import recovery
from roamcast.errors import Refused
from roamcast.overlay.addressed import ADDRESSES
from roamcast.protocol import load
from roamcast.stacks import STACKS, resolve


def is_addressed(stack):
    return ADDRESSES in load("overlay", STACKS[stack]["overlay"]).gives


@functools.cache
def repairs(stack):
    """The tree routers that a stack can take, if it has one."""
    routers = REPAIRS if STACKS[stack]["router"] in REPAIRS else ()
    return [router for router in routers if _pairs(stack, router=router)]


@functools.cache
def other_recoveries(stack):
    names = [
        module.name.replace("_", "-")
        for module in pkgutil.iter_modules(recovery.__path__)
        if hasattr(importlib.import_module(f"roamcast.recovery.{module.name}"), "PROTOCOL")
    ]
    own = STACKS[stack]["recovery"]
    return [name for name in names if name != own and _pairs(stack, recovery=name)]


def _pairs(stack, **layers):
    try:
        return bool(resolve(stack, layers))
    except Refused:
        return False
