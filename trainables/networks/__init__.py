"""Seed-batched networks as pure functions of flat weights."""
