"""Laying changes over settings, and over a model that already has its values."""

from collections.abc import Mapping
from contextlib import suppress
from copy import deepcopy
from functools import lru_cache
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from ....errors import BadInput
from ..model import Model
from ..values import digest_of

Settings = TypeVar("Settings", bound=BaseModel)
Value = TypeVar("Value")

_HOOKS = ("build", "metrics", "totals", "tables_depend_on")


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`base` with `changes` laid over it. Tables are merged, and a dotted key reaches into one."""
    result = dict(base)
    for dotted, value in changes.items():
        first, *inner = dotted.split(".")
        for key in reversed(inner):
            value = {key: value}
        result[first] = _overlaid(result.get(first), value)
    return result


def validated(kind: type[Settings], values: Mapping[str, Any]) -> Settings:
    """A model with these settings, each under its name or its alias."""
    return kind.model_validate(dict(values), by_alias=True, by_name=True)


def changed(model: Settings, changes: Mapping[str, Any]) -> Settings:
    """A model with some other values. The rest stay, but for defaults that follow from those.

    Raises:
        ValidationError: If a new value does not fit.
    """
    kind, fields = type(model), type(model).model_fields
    names = {field.alias or name: name for name, field in fields.items()}
    changes = {names.get(key, key): value for key, value in merged({}, changes).items()}
    given = model.model_fields_set
    kept = {
        name: value
        for name, value in model
        if name in given
        or (fields[name].default_factory and not fields[name].default_factory_takes_validated_data)
    }
    new = {name: _overlaid(kept.get(name), value) for name, value in changes.items()}
    if validates_to(model, kept):
        result = validated(kind, kept | new)
    else:  # a validator would convert a value for the second time
        result = model.model_copy()
        for name, value in new.items():
            kind.__pydantic_validator__.validate_assignment(result, name, value)
    return with_given(result, {*given, *changes})


def validates_to(model: BaseModel, values: Mapping[str, Any]) -> bool:
    """Whether validating these values gives that model again."""
    with suppress(Exception):  # a validator may not expect its own result
        return digest_of(validated(type(model), own_copy(values))) == digest_of(model)
    return False


def with_given(model: Settings, names: Any) -> Settings:
    """Mark just these of a new model's settings as having been set."""
    object.__setattr__(model, "__pydantic_fields_set__", set(names))
    return model


def own_copy(value: Value) -> Value:
    """A copy that a `build` may change, or the value itself if it cannot be copied."""
    # A network cannot be changed, and may be large.
    shared = {id(value.network): value.network} if isinstance(value, Model) else {}
    with suppress(Exception):
        return deepcopy(value, shared)
    return value


def seeded(model: Model, seed: int) -> Model:
    """The model, with the run's seed as its own setting `seed` if it has one that is not set.

    Raises:
        BadInput: If that setting does not take the seed.
    """
    given = model.model_fields_set
    if "seed" in given or vars(model).get("seed", seed) == seed:
        return model
    try:
        return with_given(changed(model, {"seed": seed}), given)
    except ValidationError as error:
        raise BadInput(
            f"{type(model).__name__}'s setting seed takes the run's seed unless it is set, and "
            f"refuses {seed} ({error.errors()[0]['msg']}); set it, or rename it"
        ) from None


def check_names(model: Model) -> None:
    """Refuse a setting that has a name of comity's, and means something else by it.

    Raises:
        BadInput: Naming that setting.
    """
    kind = type(model)
    for name in _redefined(kind):
        if name in _HOOKS:
            raise BadInput(f"{kind.__name__}'s setting {name} hides Model.{name}; rename it")
        value = getattr(model, name)
        with suppress(ValidationError):
            taken = getattr(Model.model_validate({name: value}, strict=True), name)
            if isinstance(value, BaseModel) == isinstance(taken, BaseModel):
                continue
        raise BadInput(
            f"{kind.__name__}'s setting {name} = {value!r:.60} hides the setting {name} that every "
            "model has, which is of another type; rename it"
        )


@lru_cache(64)
def _redefined(kind: type[Model]) -> list[str]:
    ours = {name: (f.annotation, f.default) for name, f in Model.model_fields.items()}
    return [
        name
        for name, field in kind.model_fields.items()
        if name in _HOOKS or (name in ours and (field.annotation, field.default) != ours[name])
    ]


def _overlaid(base: Any, change: Any) -> Any:
    if isinstance(base, BaseModel) and isinstance(change, dict):
        return changed(base, change)
    if not (isinstance(base, dict) and isinstance(change, dict)):
        return change
    return base | {key: _overlaid(base.get(key), value) for key, value in change.items()}
