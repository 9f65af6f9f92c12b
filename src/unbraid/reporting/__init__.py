"""From an estimate to the fields of a result: views of the model, with their uncertainty."""
