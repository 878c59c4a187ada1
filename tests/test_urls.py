import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgefsl._util.urls import public_address


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("rtsp://cam:554/user=admin&password=SECRET", "rtsp://cam:554"),
        ("RTSP://admin:a b@c@cam/live", "rtsp://cam"),
        ("http://[::1]:80?token=SECRET", "http://[::1]:80"),
        ("rtsp://admin:1234/5@cam/live", "rtsp://..."),
        ("rtsp://cam/password=a@b", "rtsp://..."),
        ("rtsp://admin:SECRET", "rtsp://..."),
    ],
)
def test_only_the_scheme_host_and_port_are_shown(url, shown):
    assert public_address(url) == shown


@given(
    st.text("Z1 @:/?#&=[]%\n", min_size=1),
    st.sampled_from(
        ["rtsp://me:{}@cam:554/live", "rtsp://{}@cam:554", "rtsp://cam:554/{}", "rtsp://cam:554?{}"]
    ),
)
def test_no_part_of_a_password_is_shown(password, form):
    assert public_address(form.format(password)) in ("rtsp://cam:554", "rtsp://...")
