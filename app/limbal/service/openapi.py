"""The OpenAPI document: FastAPI's for the status routes, extended with the image routes."""

from typing import Any

from fastapi import FastAPI
from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from limbal.schemas.options import FRAME_COUNT_HEADER
from limbal.schemas.records import ACCEPTABLE_HEADER, SCORE_HEADER
from limbal.schemas.service import Problem
from limbal.service.responses import PROBLEM_MEDIA_TYPE
from limbal.service.routes import IMAGE_ROUTES, RECORD_MEDIA_TYPE, ImageRoute

type Schema = dict[str, Any]

REFERENCE_TEMPLATE = "#/components/schemas/{model}"
BINARY = {"type": "string", "format": "binary"}
PROBLEM_CODES = {
    400: "`bad_request` or `unreadable_image`",
    401: "`unauthorized`",
    403: "`forbidden`",
    404: "`gallery_disabled` or `subject_not_found`",
    409: "`subject_exists`",
    408: "`upload_timeout`",
    413: "`too_large`",
    415: "`unsupported_format`",
    422: "`no_iris`, `invalid_parameter` or `quality_too_low`",
    500: "`worker_crashed` or `internal_error`",
    503: "`overloaded` or `gallery_unavailable`, with Retry-After",
    504: "`deadline_exceeded`",
    507: "`gallery_full`",
}
GALLERY_STATUSES = 403, 404, 409, 507
FILE_HEADERS = {
    FRAME_COUNT_HEADER: {"description": "The frames of an upload that has several.", "schema": {"type": "integer"}}
}
RECORD_HEADERS = {
    ACCEPTABLE_HEADER: {"description": "Whether each eye passes the profile.", "schema": {"type": "boolean"}},
    SCORE_HEADER: {"description": "The quality score of the worse eye.", "schema": {"type": "integer"}},
}


class _ClientSchemaGenerator(GenerateJsonSchema):
    """Avoids what client generators mishandle: `prefixItems`, and field titles, which they turn into class names."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def tuple_schema(self, schema: Any) -> Schema:
        array = super().tuple_schema(schema)
        if "prefixItems" in array:  # every tuple in the documents is homogeneous
            array["items"] = array.pop("prefixItems")[0]
        return array


def describe_problems(*statuses: int) -> dict[int | str, Schema]:
    content = {PROBLEM_MEDIA_TYPE: {"schema": _reference_schema("Problem")}}
    return {str(status): {"description": PROBLEM_CODES[status], "content": content} for status in statuses}


def build_openapi_document(app: FastAPI, has_api_keys: bool) -> Schema:
    document = app.openapi()
    document_types = [Problem, *(route.document_type for route in IMAGE_ROUTES if route.document_type)]
    references, definitions = TypeAdapter.json_schemas(
        [(document_type, "validation", TypeAdapter(document_type)) for document_type in document_types],
        ref_template=REFERENCE_TEMPLATE,
        schema_generator=_ClientSchemaGenerator,
    )
    schemas = document["components"]["schemas"]
    schemas |= definitions["$defs"]
    image_paths = {}
    for route in IMAGE_ROUTES:
        response_schema = references[route.document_type, "validation"] if route.document_type else BINARY
        image_paths[route.path] = {"post": _describe_operation(route, response_schema, schemas)}
    paths = image_paths | document["paths"]
    document["paths"] = {path: image_paths.get(path, {}) | operations for path, operations in paths.items()}
    if has_api_keys:
        document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        for operation in (operation for path in document["paths"].values() for operation in path.values()):
            if "401" in operation["responses"]:
                operation["security"] = [{"key": []}]
    return document


def _reference_schema(name: str) -> Schema:
    return {"$ref": REFERENCE_TEMPLATE.format(model=name)}


def _describe_operation(route: ImageRoute, response_schema: Schema, schemas: dict[str, Schema]) -> Schema:
    """Adds the route's form to `schemas`. Generators mishandle a choice of bodies, so only the form is declared."""
    form_name = "ImageForm" if route.takes_single_file else f"{route.path.split('/')[2].title()}Form"
    part: Schema = {"type": "array", "items": BINARY} if route.repeats_parts else BINARY
    if route.repeats_parts and len(route.part_names) > 1:
        part = part | {"examples": [[]]}  # Swagger UI otherwise sends the text "string" for each part that is not used
    schemas[form_name] = {"type": "object", "properties": dict.fromkeys(route.part_names, part)}
    if not route.repeats_parts or len(route.part_names) == 1:
        schemas[form_name]["required"] = list(route.part_names)
    success: Schema = {
        "description": route.summary,
        "content": {route.media_type: {"schema": response_schema}},
    }
    if route.media_type == RECORD_MEDIA_TYPE:
        success["headers"] = RECORD_HEADERS | FILE_HEADERS
    elif route.media_type == "image/png":
        success["headers"] = FILE_HEADERS
    statuses = sorted(status for status in PROBLEM_CODES if route.uses_gallery or status not in GALLERY_STATUSES)
    alternatives = 'The file may also be the raw body, or JSON: `{"image": "<base64>"}`.'
    return {
        "operationId": route.operation_id,
        "summary": route.summary,
        "parameters": _describe_parameters(route, schemas),
        "requestBody": {
            "required": True,
            "description": alternatives if route.takes_single_file else "",
            "content": {"multipart/form-data": {"schema": _reference_schema(form_name)}},
        },
        "responses": {"200": success, **describe_problems(*statuses)},
    }


def _describe_parameters(route: ImageRoute, schemas: dict[str, Schema]) -> list[Schema]:
    """Adds each enumeration to `schemas` under its parameter's name, so that all routes share one type."""
    parameters = []
    model_schema = route.parameter_type.model_json_schema(schema_generator=_ClientSchemaGenerator)
    for name, field in model_schema["properties"].items():
        description = field.pop("description", "")
        schema = field.get("anyOf", [field])[0]  # a query parameter is omitted, never null
        schema.pop("default", None)
        if "enum" in (enumeration := schema.get("items", schema)):
            type_name = f"{name.title()}Option"
            schemas[type_name] = enumeration.copy()
            enumeration.clear()
            enumeration.update(_reference_schema(type_name))
        location = {"in": "path", "required": True} if f"{{{name}}}" in route.path else {"in": "query"}
        parameters.append({"name": name, **location, "description": description, "schema": schema})
    return parameters
