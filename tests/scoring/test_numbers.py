import pytest

from scoring.display.table import write_change, write_p, write_value


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [
        (0.0004, "number", "0.000400"),
        (-0.012345, "number", "-0.0123"),
        (0.099999, "number", "0.100"),
        (0.9997, "number", "1.000"),
        (12.3456, "number", "12.346"),
        (-1e-12, "number", "0.000"),
        (-0.0004, "coefficient", "-0.0004"),
        (0.0123, "coefficient", "0.012"),
        (0.9997, "coefficient", ">0.999"),
        (-0.229, "points", "-22.9"),
        (-0.0003, "points", "-0.03"),
        (0.0003, "points", "+0.03"),
        (-1e-10, "points", "0.0"),
        (0.0004, "share", "<0.1%"),
        (-1e-12, "share", "0.0%"),
        (-0.0, "count", "0"),
        (0.02, "seconds", "0.02 s"),
    ],
)
def test_rounding_keeps_a_significant_digit_and_no_zero_has_a_sign(value, unit, text):
    assert write_value(value, unit) == text


def test_changes_and_p_values():
    changes = [(0.042, "share"), (0.0004, "number"), (-1e-12, "number"), (0, "share")]
    assert [write_change(*each) for each in changes] == ["+4.2", "+0.000400", "0.000", "0.0"]
    assert (write_p(0.0004), write_p(0.05)) == ("p < 0.001", "p = 0.050")
