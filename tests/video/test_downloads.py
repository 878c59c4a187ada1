import base64
import hashlib
from contextlib import closing
from http.server import BaseHTTPRequestHandler
from itertools import islice
from urllib.request import parse_http_list, parse_keqv_list

import pytest
from clips import network_camera, write_clip
from receivers import serving

from edgefsl.errors import InputError
from edgefsl.video.feeds import Feed
from edgefsl.video.sources import VideoSource


def asking_for(scheme):
    """Make a handler ask for admin's password, s3cr/t: plainly, or as a digest of RFC 7616."""

    def digest(*parts):
        return hashlib.new(scheme.replace("-", ""), ":".join(parts).encode()).hexdigest()

    def admits(request):
        kind, _, answer = request.headers.get("Authorization", " ").partition(" ")
        if scheme == "Basic":
            return base64.b64decode(answer) == b"admin:s3cr/t"
        assert kind != "Basic"
        given = parse_keqv_list(parse_http_list(answer))
        proof = given.get("nc", ""), given.get("cnonce", ""), "auth", digest("GET", request.path)
        return given.get("response") == digest(digest("admin", "cam", "s3cr/t"), "once", *proof)

    def guard(handler):
        class Guarded(handler):
            def do_GET(self):
                if admits(self):
                    return super().do_GET()
                self.send_response(401)
                terms = f'Digest realm="cam", nonce="once", qop="auth", algorithm={scheme}'
                self.send_header("WWW-Authenticate", 'Basic realm="cam"' if scheme == "Basic" else terms)
                return self.end_headers()

        return Guarded

    return guard


def first_frames(url, count):
    with closing(Feed(VideoSource(url)).frames()) as frames:
        return list(islice(frames, count))


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("scheme", ["Basic", "MD5", "SHA-256"])
def test_a_camera_gets_its_password_in_the_form_that_it_asks_for(scheme, stream):
    with network_camera(stream, asking_for(scheme)) as live:
        [frame] = first_frames(f"http://admin:s3cr%2Ft@{live.host}/image?channel=1", 1)
        assert frame.content().shape == (48, 64, 3)
        with pytest.raises(
            InputError, match=f"^cannot open http://{live.host}: it answers 401 Unauthorized$"
        ):
            first_frames(f"http://admin:wrong@{live.host}/image", 1)


def sending(content, kind, length):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(length))
            self.end_headers()
            self.wfile.write(content)

    return Handler


@pytest.mark.parametrize("suffix", [".mp4", ".ts"])
def test_a_clip_behind_a_sha_256_digest_plays_whole(scenes, tmp_path, suffix):
    content = write_clip(tmp_path / f"clip{suffix}", scenes * 4, crf="12").read_bytes()
    with serving(asking_for("SHA-256")(sending(content, "video/any", len(content)))) as host:
        assert len(first_frames(f"http://admin:s3cr%2Ft@{host}/clip", 100)) == 48


def test_half_an_image_is_no_frame(queries, monkeypatch):
    monkeypatch.setattr("edgefsl.video.feeds.START_SECONDS", 1)
    content = queries[0].read_bytes()
    with serving(sending(content[: len(content) // 2], "image/jpeg", len(content))) as host:
        assert first_frames(f"http://{host}/image", 1) == []


def test_another_host_never_gets_the_password():
    with network_camera(False, asking_for("Basic")) as other:

        class Redirect(BaseHTTPRequestHandler):
            def do_GET(self):
                self.send_response(302)
                self.send_header("Location", f"http://{other.host}/")
                self.end_headers()

        with serving(Redirect) as host, pytest.raises(InputError, match="401"):
            first_frames(f"http://admin:s3cr%2Ft@{host}/", 1)
