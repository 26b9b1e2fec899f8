"""Keep the imports of earlier releases working. Nothing else in the package uses these names."""

import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, cast

_SUPPORT = "errors files limits paths progress schemas text untrusted_schema versions"
_RECORD = (
    "compare compat differences host javascript job jsontext leaks native rewrite rules site "
    "snapshot stored take trim vetting"
)
# A released module, and those that now hold what it held.
_MOVED = {
    **{name: [f"support.{name}"] for name in _SUPPORT.split()},
    **{f"record.{name}": [f"transcripts.record.{name}"] for name in _RECORD.split()},
    **{f"mapping.{n}": [f"adapters.{n}"] for n in ("replies", "requests", "selectors")},
    "mapping.support": ["adapters.support", "adapters.drift"],
    "catalog.baseline": ["baseline.matching"],
    "catalog.baseline_edit": ["baseline.editing"],
    "catalog.contracts": ["contract.operations", "contract.clauses", "contract.files"],
    "catalog.manual": ["contract.manual"],
    "catalog.ports": ["adapters.ports"],
    "catalog.scenarios": ["contract.scenarios"],
    "catalog.surfaces": ["adapters.surfaces"],
    "checks.base": ["evidence.findings"],
    "checks.view": ["evidence.view"],
    "recording": ["model.recording", "model.tmux"],
    "results": ["model.results", "runs.load", "runs.writer"],
    "runner.merge": ["runs.merge"],
    "runner.rejudge": ["runs.rejudge"],
    "runner.run": ["runs.live"],
    "subject": ["model.ports"],
    "wire": ["model.wire"],
}
_PACKAGES = ("catalog", "mapping", "record")


def _names_nothing(*arguments: Any) -> str:
    return _load("baseline.matching").unknown_reference(*arguments) or ""


def _renamed(module: str) -> dict[str, Any]:
    if module == "wire":
        return {"Transcript": _load("model.wire").Conversation}
    return {"names_nothing": _names_nothing} if module == "catalog.baseline" else {}


def _load(name: str) -> ModuleType:
    return importlib.import_module(f"harness.{name}")


class Forwarder:
    """A finder and loader for sys.meta_path. It is asked only for modules that have no file."""

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        package, _, name = fullname.partition(".")
        if package != "harness" or (name not in _MOVED and name not in _PACKAGES):
            return None
        return ModuleSpec(fullname, cast(Any, self), is_package=name in _PACKAGES)

    def create_module(self, spec: ModuleSpec) -> None:
        """Python makes the usual empty one."""

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__.removeprefix("harness.")
        homes, renamed = [_load(home) for home in _MOVED.get(name, [])], _renamed(name)
        if len(homes) == 1 and not renamed:
            sys.modules[module.__name__] = homes[0]  # the same module, so that patching it works
            return
        for home in homes:
            vars(module).update({k: v for k, v in vars(home).items() if not k.startswith("__")})
        vars(module).update(renamed)
