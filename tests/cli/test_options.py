import click
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgefsl.cli import options


@click.command()
@options.settings_options
def command(**arguments):
    settings = options.pop_settings(arguments)
    assert not arguments
    return settings


def parse(*arguments):
    return command.main(list(arguments), standalone_mode=False)


@pytest.mark.parametrize(
    ("arguments", "settings"),
    [
        ("", {}),
        ("--roi 1,2,3,4 --grid 4x2", {"roi": (1, 2, 3, 4), "grid": (4, 2)}),
        ("--ignore 0,0,9,9 --ignore 1,1,2,2", {"ignore": [(0, 0, 9, 9), (1, 1, 2, 2)]}),
        ("--expect 0 --no-find", {"expect": 0, "find": False}),
        ("--expect nut=2 --expect bolt=0", {"expect": {"nut": 2, "bolt": 0}}),
        ("--no-grid --no-ignore --no-expect", dict.fromkeys(["grid", "ignore", "expect"])),
        ("--no-roi", {"roi": {}}),
    ],
)
def test_only_what_is_given_is_set(arguments, settings):
    assert parse(*arguments.split()) == settings


@given(st.dictionaries(st.text(min_size=1), st.tuples(*[st.integers(1, 9999)] * 4), min_size=1))
def test_a_region_may_have_any_name(regions):
    arguments = [f"--roi={name}={','.join(map(str, region))}" for name, region in regions.items()]
    assert parse(*arguments) == {"roi": regions}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--roi 1,2,3,4 --roi 5,6,7,8", "NAME=1,2,3,4"),
        ("--roi a=1,2,3,4 --roi 5,6,7,8", "NAME=5,6,7,8"),
        ("--roi a=1,2,3,4 --roi a=5,6,7,8", "given twice"),
        ("--roi a=1,2,3", "X,Y,W,H"),
        ("--ignore 1,2,0,4", "X,Y,W,H"),
        ("--grid 4", "COLUMNSxROWS"),
        ("--grid 0x2", "COLUMNSxROWS"),
        ("--grid 2x2 --grid 3x3", "give it once"),
        ("--expect 2 --expect nut=1", "NAME=2"),
        ("--expect nut=-1", "not a number"),
        ("--expect 0 --no-expect", "not both"),
    ],
)
def test_what_could_mean_two_things_is_refused(arguments, message):
    with pytest.raises(click.UsageError, match=message):
        parse(*arguments.split())
