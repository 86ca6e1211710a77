"""The routes of the JSON API. A route function's name is its OpenAPI operation id, so it must not change."""
