import pytest

from edgefsl.errors import InputError

pytest.importorskip("fastapi")

from edgefsl.service.access import check_exposure

TOKEN = "0123456789abcdef"


def every_route(client, **options):
    paths = client.get("/openapi.json", **options).json()["paths"]
    return [(method, path.replace("{label}", "glass")) for path in paths for method in paths[path]]


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://site.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "site.example"},
        {"Host": "localhost", "Origin": "http://localhost:8080", "Sec-Fetch-Site": "same-site"},
        {"Host": "localhost", "Origin": "https://site.example", "Sec-Fetch-Site": "same-origin"},
        {"Host": "127.0.0.1.site.example:8000", "Origin": "http://127.0.0.1.site.example:8000"},
    ],
)
def test_another_site_is_refused_on_every_route(client, headers):
    for method, path in every_route(client):
        assert client.request(method, path, headers=headers).status_code == 403, path


def test_this_machine_needs_no_header_under_any_of_its_names(client):
    for host in "localhost:9000", "127.0.0.1", "[::1]:8000":  # a tunnel may change the port
        assert client.get("/classes", headers={"Host": host, "Origin": f"http://{host}"}).status_code == 200
    assert client.get("/", headers={"Sec-Fetch-Site": "cross-site"}).status_code == 200  # a link to the page


def test_behind_a_proxy_that_drops_the_port_the_browser_vouches_or_the_fix_is_named(serve):
    client = serve(token=TOKEN)
    headers = {
        "Authorization": f"Bearer {TOKEN}",
        "Host": "jetson.example",
        "Origin": "https://jetson.example:8443",
    }
    assert client.post("/session", headers=headers | {"Sec-Fetch-Site": "same-origin"}).status_code == 204
    refusal = client.post("/session", headers=headers)  # over plain HTTP, browsers send no Sec-Fetch-Site
    assert (refusal.status_code, "proxy_set_header Host $http_host;" in refusal.text) == (403, True)


def test_a_token_guards_everything_but_the_pages_files(serve):
    client, right = serve(token=TOKEN), {"Authorization": f"Bearer {TOKEN}"}
    for method, path in [*every_route(client, headers=right), ("GET", "/openapi.json")]:
        for headers in {}, {"Authorization": "Bearer wrong"}, {"Authorization": b"Bearer \xff"}:
            assert client.request(method, path, headers=headers).status_code == 401, path
    assert client.get("/").status_code == client.get("/page/js/main.js").status_code == 200
    assert client.get("/page/%2e%2e/app.py").status_code == 404
    assert client.get("/classes", headers={**right, "Host": "jetson.example"}).status_code == 200

    cookie = client.post("/session", headers=right).headers["set-cookie"]
    assert TOKEN not in cookie
    assert client.get("/classes").status_code == 200
    assert client.delete("/classes/glass", headers={"Origin": "http://127.0.0.1:1"}).status_code == 403


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "jetson.example"])
def test_any_other_address_needs_a_token(host):
    check_exposure(host, TOKEN)
    for token in None, "", "two words":
        with pytest.raises(InputError, match="token"):
            check_exposure(host, token)
