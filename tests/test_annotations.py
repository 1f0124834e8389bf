import importlib
import pkgutil
import typing

import msgspec

import tuning_assistant


def test_no_struct_has_a_forward_reference_that_python_3_10_cannot_resolve():
    """There, `list["Name"]` stays a string and msgspec refuses it. `"list[Name]"` works."""
    modules = pkgutil.walk_packages(tuning_assistant.__path__, "tuning_assistant.")
    values = [value for module in modules for value in vars(importlib.import_module(module.name)).values()]
    structs = {value for value in values if type(value) is type(msgspec.Struct)}
    assert len(structs) > 20

    def has_text(hint):
        if typing.get_origin(hint) is typing.Literal:
            return False
        return any(isinstance(argument, str) or has_text(argument) for argument in typing.get_args(hint))

    hints = {
        (each.__name__, name): hint for each in structs for name, hint in getattr(each, "__annotations__", {}).items()
    }
    assert [field for field, hint in hints.items() if has_text(hint)] == []
