"""A JSON Schema of study files for editors, generated from the models that validate them.

It must never flag a valid file, so it accepts whatever only `check` can decide.
"""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from trainables.algorithms import ALGORITHMS
from trainables.algorithms.epsilon import as_rows
from trainables.algorithms.params import Params
from trainables.common.settings import OneOf, Settings, listed, switch
from trainables.config import TrainingConfig
from trainables.envs.config import EnvConfig
from trainables.script.read import Read
from tuner.space.distributions import RANGES
from tuner.study.schema.descriptions import described_params, descriptions, without_markup
from tuner.study.schema.settings import SearchSettings

Schema = dict[str, Any]
TEXT: Schema = {"type": "string"}
NULL: Schema = {"type": "null"}
SWITCH: Schema = {"type": ["boolean", "null"]}
# YAML 1.2 reads 100_000 as text, and YAML 1.1 does so with 1e-4.
NUMBER_AS_TEXT = r"^[-+]?[0-9_]*\.?[0-9][0-9_]*\.?([eE][-+]?[0-9]+)?$"
DURATION = TEXT | {"pattern": r"^( *[0-9]+(\.[0-9]+)? *[smhdSMHD])+ *$"}
# pydantic leaves bounds under its own names where they follow a validator.
BOUNDS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}
FIXED = ("Read", "SearchSettings", "TrainingConfig", "ConfirmConfig", "EvalConfig", "Resources")


def json_schema() -> Schema:
    params = {name: kind.params_type for name, kind in ALGORITHMS.items()}
    models: set[type[Settings]] = {TrainingConfig, SearchSettings, Read, *params.values()}
    parts = models_json_schema(
        [(m, "validation") for m in models], schema_generator=_StudyFileSchema
    )
    sections = parts[1]["$defs"]
    training, search = sections.pop("TrainingConfig"), sections.pop("SearchSettings")
    keys = training["properties"] | search["properties"]
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A study",
        "type": "object",
        "required": ["steps"],
        "if": {"required": ["command"]},
        "then": {"required": ["read"]},
        "else": {"required": ["algorithm", "env"]},
        "properties": _described(keys | _short_forms(keys)),
        "patternProperties": {"^(x-|[._$])": {"description": "holds anchors, or names the schema"}},
        "additionalProperties": False,
        "allOf": [
            {
                "if": {
                    "properties": {"algorithm": _names([name])},
                    "not": {"required": ["command"]},
                },
                "then": {"properties": {"params": _either(_ref(model.__name__), NULL)}},
            }
            for name, model in params.items()
        ],
        "$defs": sections | {"Distribution": _distribution()},
    }


class _StudyFileSchema(GenerateJsonSchema):
    def int_schema(self, schema: Any) -> Schema:
        return _number(super().int_schema(schema))

    def float_schema(self, schema: Any) -> Schema:
        return _number(super().float_schema(schema))

    def literal_schema(self, schema: Any) -> Schema:
        return _names(schema["expected"])

    def tuple_schema(self, schema: Any) -> Schema:
        length = len(schema["items_schema"])
        return {"type": "array", "minItems": length, "maxItems": length}

    def tagged_union_schema(self, schema: Any) -> Schema:
        return _either(*map(self.generate_inner, schema["choices"].values()))

    def function_before_schema(self, schema: Any) -> Schema:
        inner, function = super().function_before_schema(schema), schema["function"]["function"]
        if isinstance(function, OneOf):
            names = list(function.kinds)
            kinds = (
                {"allOf": [section], "properties": {"name": _searchable(_names([name]))}}
                for name, section in zip(names, inner["anyOf"], strict=True)
            )
            return _either(_names(names), *kinds)
        if function is switch:
            return _either(inner, SWITCH, _names(["none"]))
        if function is as_rows:
            inner = inner["anyOf"][0]
        return _either(inner, inner["items"], NULL) if function in (listed, as_rows) else inner

    def model_schema(self, schema: Any) -> Schema:
        own, model = super().model_schema(schema), schema["cls"]
        own.pop("description", None)
        own["required"] = [key for key in own.get("required", ()) if key != "name"]
        if model.__name__ not in FIXED:
            own["properties"] = {key: _searchable(one) for key, one in own["properties"].items()}
        if issubclass(model, EnvConfig | Params):
            names = [name for name, kind in ALGORITHMS.items() if kind.params_type is model]
            about = described_params(names[0]) if names else descriptions()["env"]
            for key, one in own["properties"].items():
                one["description"] = about[key]
        expands = model._expand.__func__ is not vars(Settings)["_expand"].__func__
        return _either(own, TEXT) if expands or model.short_key else own

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _searchable(plain: Schema) -> Schema:
    plain = {BOUNDS.get(key, key): value for key, value in plain.items()}
    about = {"default": plain.pop("default")} if "default" in plain else {}
    if "items" in plain:
        plain["items"] = _searchable(plain["items"])
    if "anyOf" in plain:
        return plain | {"anyOf": [*map(_searchable, plain["anyOf"])]} | about
    return _either(plain, _ref("Distribution")) | about


def _short_forms(keys: Schema) -> Schema:
    own_code = TEXT | {"pattern": ":"}
    durations = ("time_limit", "checkpoint_every", "step_timeout")
    return {key: _either(keys[key], DURATION) for key in durations} | {
        "algorithm": _either(_names(list(ALGORITHMS)), own_code, _ref("Distribution")),
        "env": _searchable(keys["env"]),
        "command": {"type": ["string", "array"]},
        "read": _ref("Read"),
        "name": {"type": ["string", "number"]},
        "params": {"type": ["object", "null"]},
        "baseline": _either(keys["baseline"], SWITCH),
        "confirm": _either(keys["confirm"], SWITCH),
    }


def _described(keys: Schema) -> Schema:
    return {
        key: {name: value for name, value in keys[key].items() if name != "default"}
        | {"description": without_markup(meaning), "markdownDescription": meaning}
        | ({"x-default": default} if default else {})
        for key, (default, meaning) in descriptions()["study"].items()
    }


def _distribution() -> Schema:
    number = _number({"type": "number"})
    pair = {"type": "array", "items": number, "minItems": 2, "maxItems": 2}
    forms: Schema = dict.fromkeys((*RANGES, "normal"), pair)
    forms |= {"one_minus": _ref("Distribution"), "choice": {"type": "array", "minItems": 1}}
    forms |= {"value": {}, "same_as": {"type": "string"}}
    return {
        "type": "object",
        "properties": forms | {"step": number, "times": number},
        "additionalProperties": False,
        "oneOf": [{"required": [form]} for form in forms],
    }


def _names(names: list[Any]) -> Schema:
    """Accepts the names in upper or lower case."""
    texts = (name for name in names if isinstance(name, str))
    spelt = ("".join(f"[{c}{c.upper()}]" if c.isalpha() else c for c in name) for name in texts)
    return _either({"enum": names}, TEXT | {"pattern": f"^({'|'.join(spelt)})$"})


def _number(plain: Schema) -> Schema:
    return plain | {"type": [plain["type"], "string"], "pattern": NUMBER_AS_TEXT}


def _either(*options: Schema) -> Schema:
    return {"anyOf": list(options)}


def _ref(name: str) -> Schema:
    return {"$ref": f"#/$defs/{name}"}
