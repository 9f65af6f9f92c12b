"""A package, so that each browser and its event loop end with these tests."""
