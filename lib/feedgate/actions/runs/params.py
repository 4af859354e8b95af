"""Checks a conf against a DAG's params as Airflow will, but before anything is sent."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from feedgate.core.errors import InvalidRequestError
from feedgate.core.words import listed
from feedgate.services.airflow.model import Param

LARGEST_CONF = 64_000
_WORDS = {
    "minimum": "must be at least {}",
    "maximum": "must be at most {}",
    "minLength": "must have at least {} characters",
    "maxLength": "must have at most {} characters",
    "pattern": "must match the pattern {}",
    "format": "must be a valid {}",
    "enum": "must be one of {}",
    "type": "must be of the type {}",
}


def checked_json(conf: object) -> str:
    """One spelling for equal confs."""
    if not isinstance(conf, Mapping):
        raise InvalidRequestError('The conf must be a JSON object, such as {"days": 7}.')
    try:
        text = json.dumps(dict(conf), sort_keys=True, allow_nan=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidRequestError(f"The conf cannot be written as JSON: {error}.") from None
    if len(text) > LARGEST_CONF:
        raise InvalidRequestError(f"A conf may have {LARGEST_CONF:,} characters. Pass a file's key instead.")
    return text


def parse_json(text: str, what: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InvalidRequestError(f"{what} is not valid JSON: {error}.") from None


def check_conf(params: Sequence[Param], conf: Mapping[str, Any], *, takes_others: bool) -> None:
    faults = [f"{param.name} {fault}" for param in params if (fault := _fault(param, conf))]
    if not takes_others:
        faults += [
            f"{name} is not one of its params" for name in conf if name not in {p.name for p in params}
        ]
    if faults:
        raise InvalidRequestError(f"The run was not started: {'; '.join(faults)}.")


def _fault(param: Param, conf: Mapping[str, Any]) -> str | None:
    from jsonschema import Draft202012Validator, FormatChecker
    from jsonschema.exceptions import best_match
    from jsonschema.validators import validator_for
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    value = conf.get(param.name, param.default)
    kind = validator_for(param.rules, default=Draft202012Validator)
    # With an empty registry, no $ref is fetched. Airflow will judge such a param.
    validator = kind(param.rules, format_checker=FormatChecker(), registry=Registry())
    try:
        error = best_match(validator.iter_errors(value))
    except Unresolvable:
        return None
    if error is None or value is None:
        return error and "is needed"
    wanted = error.validator_value
    words = _WORDS.get(str(error.validator), f"breaks its rule {error.validator}")
    return words.format(listed(wanted, 8).replace(" and ", " or ") if isinstance(wanted, list) else wanted)
