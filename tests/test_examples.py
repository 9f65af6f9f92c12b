from examples import make_clinic
from examples.make_crossing import COPIES, simulate


def test_every_copy_of_the_example_is_what_the_script_makes():
    assert {path.read_text() for path in COPIES} == {simulate()}


def test_the_tutorials_file_is_what_its_script_makes():
    assert make_clinic.PATH.read_text() == make_clinic.simulate()
