"""The base classes of all results, which are both frozen dataclasses and JSON dictionaries.

So `result.p_tilde` and `result["p_tilde"]` are the same, and `json.dumps(result)` works. The model
classes of msgspec and pydantic can't inherit from `dict`, so the conversion is done here.
"""

import math
import typing
from collections.abc import Container, Mapping
from dataclasses import Field, dataclass, field, fields, replace
from functools import cache
from types import NoneType
from typing import Any, ClassVar, NoReturn, Self, get_args, get_origin, get_type_hints

import numpy as np

from ..arrays import Array
from .estimate import Estimate

UNSTORED = {"unstored": True}
"""The metadata that excludes a dataclass field from the JSON dictionary."""

_get_type_hints = cache(get_type_hints)


@typing.dataclass_transform(frozen_default=True, field_specifiers=(field,), kw_only_default=True)
@dataclass(frozen=True, eq=False)
class Record(dict[str, Any]):
    """A frozen dataclass that is also the dictionary of its entry in a JSON file.

    Every subclass is such a dataclass, with keyword-only fields, and needs no decorator. A field
    whose default is None is absent from the dictionary while its value is None.

    Attributes
    ----------
    BLIND_SAFE
        The allowlist of the fields that a blind run keeps. A new field is hidden until it is
        listed there.
    """

    BLIND_SAFE: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, eq=False, kw_only=True)(cls)

    def __post_init__(self) -> None:
        for stored in self._list_stored_fields():
            value = getattr(self, stored.name)
            if stored.name == "estimates":
                super().update(_encode_estimates(value))
            elif value is not None or stored.default is not None:
                super().__setitem__(stored.name, _encode_value(value))

    @classmethod
    def from_json(cls, entry: Mapping[str, Any]) -> Self:
        """Return the record whose dictionary is `entry`. Unknown keys are ignored."""
        hints = _get_type_hints(cls)
        values: dict[str, Any] = {}
        for stored in cls._list_stored_fields():
            name = stored.name
            if name == "estimates":
                values[name] = _decode_estimates(entry, hints)
            elif name in entry:
                values[name] = _decode_value(entry[name], hints[name], stored.default is None)
        return cls(**values)

    def apply_blinding(self) -> Self:
        """Return a copy with only the fields in `BLIND_SAFE`, and with nested records blinded."""
        values = {name: _apply_blinding(getattr(self, name)) for name in self.BLIND_SAFE}
        return type(self)(**values)

    @classmethod
    def _list_stored_fields(cls) -> list[Field[Any]]:
        return [each for each in fields(cls) if each.metadata != UNSTORED]

    def __reduce__(self) -> tuple[Any, ...]:
        # By default, pickle and copy would restore the items through the disabled __setitem__.
        return _rebuild_record, (type(self), vars(self))

    def _refuse_change(self, *arguments: Any, **options: Any) -> NoReturn:
        raise TypeError("Results are frozen. Make a copy to change with dict(result).")

    __setitem__ = __delitem__ = __ior__ = _refuse_change
    clear = pop = popitem = setdefault = update = _refuse_change


class RecordWithEstimates(Record):
    """A record that holds estimated probabilities.

    Attributes
    ----------
    estimates
        The estimates by name. The dictionary holds each as the keys NAME and NAME_error and, where
        they apply, NAME_is_upper_limit and NAME_error_terms. These are attributes too.
    """

    estimates: Mapping[str, Estimate] = field(default_factory=dict)

    def apply_blinding(self) -> Self:
        """Return a blinded copy that keeps the calibrated estimates and drops the raw ones."""
        suffixes = ("_tilde", "global_p")
        kept = {name: each for name, each in self.estimates.items() if name.endswith(suffixes)}
        return replace(super().apply_blinding(), estimates=kept)

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"This {type(self).__name__} has no {name}.")
        return self[name]


def _apply_blinding(value: Any) -> Any:
    """Blind every record in a field's value, including those in mappings and tuples."""
    if isinstance(value, Record):
        return value.apply_blinding()
    if isinstance(value, Mapping):
        return {key: _apply_blinding(item) for key, item in value.items()}
    return tuple(map(_apply_blinding, value)) if isinstance(value, tuple) else value


def _rebuild_record(record_type: type[Record], values: dict[str, Any]) -> Record:
    return record_type(**values)


def _encode_estimates(estimates: Mapping[str, Estimate]) -> dict[str, Any]:
    """Return the JSON keys and values of `estimates`, as `RecordWithEstimates` describes them."""
    entry = {}
    for name, estimate in estimates.items():
        entry[name] = _encode_value(estimate.value)
        entry[f"{name}_error"] = _encode_value(estimate.error)
        if estimate.is_upper_limit is not None:
            entry[f"{name}_is_upper_limit"] = bool(estimate.is_upper_limit)
        if estimate.terms is not None:
            entry[f"{name}_error_terms"] = _encode_value(estimate.terms or None)
    return entry


def _decode_estimates(entry: Mapping[str, Any], field_names: Container[str]) -> dict[str, Estimate]:
    """Return an estimate for each pair of keys NAME and NAME_error, unless NAME is a field."""

    def read_float(key: str) -> float:
        return math.nan if entry[key] is None else float(entry[key])

    return {
        name: Estimate(
            read_float(name),
            read_float(f"{name}_error"),
            entry.get(f"{name}_is_upper_limit"),
            (entry[f"{name}_error_terms"] or {}) if f"{name}_error_terms" in entry else None,
        )
        for name in entry
        if f"{name}_error" in entry and name not in field_names
    }


def _encode_value(value: Any) -> Any:
    """Convert a value to JSON's types. NaN and infinity, which strict JSON lacks, become None."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping) and not isinstance(value, Record):
        return {key: _encode_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_encode_value(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _decode_value(value: Any, hint: Any, is_optional: bool = False) -> Any:
    """Convert a JSON value to the type `hint`.

    A field that `is_optional` is absent when it is None, so a null float there stands for NaN.
    """
    if value is None:
        return math.nan if is_optional and hint == float | None else None
    arguments = get_args(hint)
    if NoneType in arguments:
        return _decode_value(value, arguments[0])
    if hint == Array:
        return np.array(value)
    if get_origin(hint) is tuple:
        return tuple(_decode_value(item, arguments[0]) for item in value)
    if get_origin(hint) is Mapping:
        return {key: _decode_value(item, arguments[1]) for key, item in value.items()}
    return hint.from_json(value) if isinstance(hint, type) and issubclass(hint, Record) else value
