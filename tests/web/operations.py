"""Pieces of descriptions for the page's tests."""


def posting(name, schema, media_type="application/json"):
    body = {"required": True, "content": {media_type: {"schema": schema}}}
    return {"post": {"operationId": name, "requestBody": body, "responses": {"200": {"description": "Done"}}}}


def getting(name, **parameters):
    declared = [{"name": key, "in": "query", "schema": schema} for key, schema in parameters.items()]
    return {"get": {"operationId": name, "parameters": declared, "responses": {"200": {"description": "Done"}}}}


def having(*required, **properties):
    return {"type": "object", "required": list(required), "properties": properties}


TEXT, INTEGER = {"type": "string"}, {"type": "integer"}
ORDER = having(
    "id",
    id=INTEGER,
    price={"type": "number", "default": 9.5},
    note={"type": ["string", "null"]},
    coupon=TEXT,
    extra={},
    address=having("city", city={"type": "string", "examples": ["Oslo"]}, floor=INTEGER),
    lines={"type": "array", "items": having("sku", sku=TEXT, size={"enum": ["S", "M", 7]}, gift={"type": "boolean"})},
    labels={"type": "object", "additionalProperties": INTEGER},
    payment={"oneOf": [having("card", card=TEXT), having("iban", iban=TEXT)]},
)
