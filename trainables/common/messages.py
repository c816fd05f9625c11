"""What a worker tells the controller."""

Metrics = dict[str, float | None]
