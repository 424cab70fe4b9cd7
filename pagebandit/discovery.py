"""Routes, commands and chores are found by being in their package."""

import pkgutil
from importlib import import_module
from types import ModuleType


def import_all(package: ModuleType) -> list[ModuleType]:
    found = pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
    return [import_module(module.name) for module in found]
