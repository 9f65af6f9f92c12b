"""From rows to a model: starts and moves propose, EM climbs, and `State.score` judges."""
