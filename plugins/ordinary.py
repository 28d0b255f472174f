"""Lets a plugin be written as an ordinary class, where pydantic alone would refuse it or quietly misread it."""

import copy
import inspect
import warnings
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, Field
from pydantic.fields import FieldInfo, ModelPrivateAttr

if TYPE_CHECKING:
    from pydantic._internal._model_construction import ModelMetaclass
else:
    ModelMetaclass = type(BaseModel)


class OrdinaryClass(ModelMetaclass):
    """Un-annotated names are class constants or new defaults, and `__init__` runs once the options are set."""

    def __new__(cls, name: str, bases: tuple[type, ...], namespace: dict[str, Any], **options: Any) -> type:
        annotated = _annotated(namespace)
        for option in annotated:
            _check_name(name, option, bases)
            if option[0] != "_" and hasattr(BaseModel, option) and option != "model_config":
                namespace.setdefault(option, Field())  # or BaseModel's method of that name becomes the default
        constants = {
            key: namespace.pop(key)
            for key in list(namespace)
            if key not in annotated and _is_plain(key, namespace[key])
        }
        if "__init__" in namespace:
            # pydantic would call it in place of validating, and so without the config file's folder.
            namespace["__init__"].__pydantic_base_init__ = True
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Field name .* shadows an attribute")
            made: Any = super().__new__(cls, name, bases, namespace, **options)
        for key, value in constants.items():
            if key in made.model_fields:
                field = made.model_fields[key] = copy.copy(made.model_fields[key])
                field.default, field.default_factory = value, None
            else:
                setattr(made, key, value)
        _check_init(made)
        return made

    if not TYPE_CHECKING:

        def __setattr__(cls, name, value):
            if name == "__dataclass_params__":
                raise TypeError(f"remove @dataclass from {cls.__name__}; its annotated fields are options already")
            super().__setattr__(name, value)

        def __call__(cls, /, **options):
            return cls.model_validate(options)


def run_init(plugin: BaseModel) -> None:
    """Call the class's `__init__` with those options that it asks for."""
    parameters = _parameters(type(plugin))
    takes_all = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)
    names = {parameter.name for parameter in parameters} | (plugin.model_fields_set if takes_all else set())
    plugin.__init__(**{name: getattr(plugin, name) for name in names & type(plugin).model_fields.keys()})


def _parameters(plugin: type) -> list[inspect.Parameter]:
    return list(inspect.signature(plugin.__init__).parameters.values())[1:]


def _annotated(namespace: dict[str, Any]) -> dict[str, Any]:
    if annotate := namespace.get("__annotate_func__"):  # Python 3.14 evaluates annotations late
        import annotationlib  # pyright: ignore[reportMissingImports]

        return annotationlib.call_annotate_function(annotate, annotationlib.Format.FORWARDREF)
    return namespace.get("__annotations__", {})


def _is_plain(name: str, value: object) -> bool:
    """Not a method, a property or something of pydantic's."""
    if name.startswith("__") or name == "model_config" or hasattr(type(value), "__get__"):
        return False
    return not isinstance(value, FieldInfo | ModelPrivateAttr) and not type(value).__module__.startswith("pydantic._")


def _check_name(plugin: str, option: str, bases: tuple[type, ...]) -> None:
    ours = (vars(owner).get(option) for base in bases for owner in base.__mro__ if owner not in BaseModel.__mro__)
    taken = any(inspect.isfunction(value) or isinstance(value, cached_property | classmethod) for value in ours)
    if taken or option == "type":
        raise TypeError(f"{plugin} cannot have an option named `{option}`, which the agent uses; rename it")


def _check_init(plugin: type[BaseModel]) -> None:
    for parameter in _parameters(plugin):
        named = parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        if named and parameter.name not in plugin.model_fields:
            raise TypeError(
                f"{plugin.__name__}.__init__ takes `{parameter.name}`, which is not an option; "
                f"declare it in the class body, as in `{parameter.name}: str`"
            )
