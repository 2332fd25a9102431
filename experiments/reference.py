"""Write docs/api/, the API reference, from the docstrings."""

import inspect
import re
from importlib import import_module
from pathlib import Path

FOLDER = Path(__file__).parents[1] / "docs" / "api"
MODULES = [
    "supervised",
    "spectral",
    "graph",
    "cluster",
    "methods",
    "text",
    "plot",
    "io",
    "distributed",
    "metrics",
    "datasets",
]


def _public(module):
    names = getattr(module, "__all__", None) or [
        name for name, value in vars(module).items() if getattr(value, "__module__", None) == module.__name__
    ]
    return {
        name: value for name in sorted(names) if name[0] != "_" and callable(value := getattr(module, name))
    }


def _signature(name, function):
    parameters = [
        parameter.replace(annotation=inspect.Parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name not in ("self", "cls")
    ]
    return f"{name}{inspect.Signature(parameters)}"


def _entry(name, value):
    lines = [
        f"## {name}",
        "",
        f"`{_signature(name, value)}`",
        "",
        "```text",
        inspect.cleandoc(value.__doc__ or ""),
        "```",
        "",
    ]
    methods = inspect.getmembers(value, inspect.isfunction) if inspect.isclass(value) else []
    for method_name, method in methods:
        if method_name[0] != "_" and inspect.unwrap(method).__module__.startswith("m3.") and method.__doc__:
            summary = re.sub(r"\s+", " ", inspect.cleandoc(method.__doc__).split("\n\n")[0])
            lines.append(f"- `{_signature(method_name, method)}`: {summary}")
    return "\n".join(lines).rstrip()


def pages():
    """The text of each page, by file name."""
    modules = {name: import_module(f"m3.{name}") for name in MODULES}
    written = {
        f"{name}.md": "\n\n".join([f"# m3.{name}", *(_entry(*item) for item in _public(module).items())])
        + "\n"
        for name, module in modules.items()
    }
    rows = [
        f"| [m3.{name}]({name}.md) | {module.__doc__.splitlines()[0]} |" for name, module in modules.items()
    ]
    intro = (
        "`python -m experiments.reference` writes these pages from the docstrings. The main\n"
        "estimators, `save` and `load` can also be imported from `m3` itself."
    )
    return written | {
        "README.md": "\n".join(
            ["# API reference", "", intro, "", "| Module | Holds |", "| --- | --- |", *rows, ""]
        )
    }


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for file_name, text in pages().items():
        (FOLDER / file_name).write_text(text, "utf-8")
