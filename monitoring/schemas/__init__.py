"""The JSON of the API, of `--json` and of the CSV download.

Each `XSchema` is a typed dict, and the `x_json` function under it builds one. mypy keeps the two in step, and the API
publishes the schema as the OpenAPI component `X`. To add a field, add it to both.

They are not pydantic models, because commands would then start more slowly, and validate every row that they list.
"""
