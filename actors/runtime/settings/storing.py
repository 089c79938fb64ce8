"""A model's settings in a run's record, and the same model from them again.

The record's `settings` are plain JSON, for people and other tools. For most models, validating
them gives the model back. Where it does not, `exact_settings` hold the values with their types.
Each way is tried before the run starts, so a run that starts can be made again.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from pydantic_core import PydanticUndefined

from ....errors import BadInput
from ....tracing.batch import as_data, spelt_out
from ....tracing.operation import OPERATION_SETTINGS, without_operation
from ..model import Model
from ..secrecy import MASK, scrubbed
from ..values import assemble, attributes, decode, digest_of, encode, secrets_in
from .changing import changed, own_copy, validated, with_given


def plain_settings(model: Model) -> dict[str, Any]:
    """The settings as plain JSON. A value that JSON cannot hold is shown as well as it can be."""
    settings: dict[str, Any] = {}
    for name, value in (
        dict(iter(model)) | dict.fromkeys(type(model).model_computed_fields)
    ).items():
        try:
            dumped = model.model_dump(mode="json", include={name}, by_alias=False, warnings=False)
        except Exception:  # pydantic has no form for it
            dumped = {name: f"<{type(value).__name__}>"}
            with suppress(Exception):
                dumped = {name: as_data(value)}
        if name != "network" and (secrets := secrets_in(value)):  # a serializer may show them
            dumped = json.loads(scrubbed(json.dumps(dumped), secrets, data=True))
        settings |= dumped
    return dict(spelt_out(settings))


def exact_settings(model: Model) -> dict[str, Any]:
    """What `restored` needs besides the plain settings.

    Raises:
        BadInput: If a setting would not come back exactly.
    """
    kind, plain, wanted = type(model), plain_settings(model), digests(model)
    basis = {"given": sorted(model.model_fields_set), "digests": wanted}
    for way in _ways(model):
        exact: dict[str, Any] = json.loads(json.dumps(basis | way))
        with suppress(Exception):  # a model's own classes and validators may fail in any way
            if digests(_made(kind, plain, exact)) == wanted:
                return exact
    lost = [name for name, value in _state(model).items() if not _comes_back(value, kind)]
    raise BadInput(
        f"{kind.__name__}'s setting {', '.join(lost or wanted)} cannot be stored exactly, so the "
        "run could not be resumed, forked or replayed. Let the setting be data, such as a name "
        "or a path, and make the object in build()"
    )


def restored(kind: type[Model], plain: Mapping[str, Any], exact: Mapping[str, Any]) -> Model:
    """The model that a record describes. A record of version 0.1.0 has no `exact` settings.

    Raises:
        BadInput: If a setting does not come back as it was.
    """
    try:
        model = _made(kind, plain, exact)
    except Exception as error:
        raise BadInput(f"the settings of {kind.__name__} cannot be restored: {error}") from None
    now = digests(model)
    other = [name for name, old in exact.get("digests", {}).items() if now.get(name) != old]
    if other and "values" not in exact:  # the plain settings are then the record
        shown = plain_settings(model)
        other = [name for name in other if name not in plain or shown[name] != plain[name]]
    if other:
        raise BadInput(f"the setting {', '.join(other)} does not come back as it was in the run")
    return _with_default_secrets(with_given(model, exact.get("given", plain)))


def secrets_of(model: Model) -> dict[str, set[str]]:
    """The secrets that each setting or private attribute holds, for those that hold any."""
    own = (pair for pair in _state(model).items() if pair[0] not in Model.model_fields)
    return {name: secrets for name, value in own if (secrets := secrets_in(value))}


def _with_default_secrets(model: Model) -> Model:
    """A record holds no secret, but a default may find it again, as in the environment."""
    fields, given = type(model).model_fields, model.model_fields_set
    for name, secrets in secrets_of(model).items():
        if MASK in secrets and name in fields and name not in given:
            with suppress(Exception):  # with no key, a run can still use its recorded answers
                default = fields[name].get_default(
                    call_default_factory=True, validated_data=dict(iter(model))
                )
                again = changed(model, {name: default})
                if digests(again) == digests(model):
                    model = with_given(again, given)
    return model


def digests(model: Model) -> dict[str, str]:
    """A hash of each setting and private attribute, by name, but for those of operation."""
    return {name: digest_of(value) for name, value in without_operation(_state(model)).items()}


def _state(model: Model) -> dict[str, Any]:
    return attributes(model) | (model.model_extra or {}) | (model.__pydantic_private__ or {})


def _ways(model: Model) -> Iterator[dict[str, Any]]:
    yield {}
    values = {}
    for name, value in _state(model).items():
        if _comes_back(value, type(model)):  # any other may still come from its default
            values[name] = encode(value)
    fields = dict(iter(model))  # without `iter`, a setting called `keys` would be called
    yield {"values": {name: values[name] for name in fields if name in values}}
    yield {"values": values, "validate": False}


def _comes_back(value: Any, kind: type) -> bool:
    with suppress(Exception):
        return digest_of(decode(encode(value), kind.__module__)) == digest_of(value)
    return False


def _made(kind: type[Model], plain: Mapping[str, Any], exact: Mapping[str, Any]) -> Model:
    if "values" not in exact:
        fields = {k: v for k, v in plain.items() if k not in kind.model_computed_fields}
        return validated(kind, own_copy(fields))
    values = {name: decode(data, kind.__module__) for name, data in exact["values"].items()}
    # A resume may have changed these.
    values |= {k: plain[k] for k in OPERATION_SETTINGS if k in plain and plain[k] != "Infinity"}
    if exact.get("validate", True):
        return validated(kind, values)
    private = {
        name: values.pop(name)
        if name in values
        else attribute.get_default(call_default_factory=True)
        for name, attribute in kind.__private_attributes__.items()
        if name in values or attribute.default_factory or attribute.default is not PydanticUndefined
    }
    fields = {
        name: values.pop(name) if name in values else field.get_default(call_default_factory=True)
        for name, field in kind.model_fields.items()
    }
    if kind.model_config.get("extra") == "allow":
        return assemble(kind, fields, (), private or None, values)  # type: ignore[no-any-return]
    return assemble(kind, fields | values, (), private or None, None)  # type: ignore[no-any-return]
