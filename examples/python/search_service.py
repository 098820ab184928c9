"""A search service whose pre-forked workers share one copy of a matrix, and their passes over it.

gpuoffloadctl put docs vectors.npy
gunicorn --workers 8 search_service:application
curl localhost:8000 --data '{"query": [0.1, 0.7, 0.2], "k": 5}'
"""

import functools
import json
from collections.abc import Callable
from typing import Any

import gpuoffload


@functools.cache
def documents() -> gpuoffload.Array:
    """Each worker connects on its first request, which comes after the fork."""
    return gpuoffload.connect().open("docs")


def application(environ: dict[str, Any], start_response: Callable[..., object]) -> list[bytes]:
    answer: dict[str, object]
    try:
        request = dict(json.load(environ["wsgi.input"]))
        query = [float(number) for number in request.get("query", [])]
        scores, rows = documents().search(query, request.get("k", 10), metric="cosine")
        found = rows >= 0
        status, answer = "200 OK", {"rows": rows[found].tolist(), "scores": scores[found].tolist()}
    except (ValueError, TypeError, OverflowError) as error:
        status, answer = "400 Bad Request", {"error": str(error)}
    except gpuoffload.Error as error:
        documents.cache_clear()  # The next request connects again.
        status, answer = "503 Service Unavailable", {"error": str(error)}
    start_response(status, [("Content-Type", "application/json")])
    return [json.dumps(answer).encode()]
