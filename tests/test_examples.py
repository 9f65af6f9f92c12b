from examples.make_crossing import COPIES, simulate


def test_every_copy_of_the_example_is_what_the_script_makes():
    assert {path.read_text() for path in COPIES} == {simulate()}
