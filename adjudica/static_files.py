"""Scripts and stylesheets, compressed as they are sent, since no build step leaves WhiteNoise compressed copies."""

from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.middleware.gzip import GZipMiddleware
from whitenoise.middleware import WhiteNoiseMiddleware  # type: ignore[import-untyped]


class StaticFiles(WhiteNoiseMiddleware):  # type: ignore[misc]
    """Pages stay uncompressed, because a compressed page's length can give away its secrets (BREACH)."""

    def serve(self, static_file: Any, request: HttpRequest) -> HttpResponseBase:
        plain: Any = super().serve(static_file, request)
        if request.method != "GET" or plain.status_code != 200:
            return plain  # type: ignore[no-any-return]
        with plain.file_to_stream as file:  # whole, since waitress ends the connection after a reply of unknown length
            whole = HttpResponse(file.read(), headers=plain.headers)
        packed = GZipMiddleware(self.get_response).process_response(request, whole)
        packed["ETag"] = plain["ETag"]  # Django weakens it, and WhiteNoise would then never answer 304
        return packed
